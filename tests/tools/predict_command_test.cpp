#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast::testing {
namespace {

std::vector<std::string> predict(const std::string& flags) {
  const std::string line = "predict --fabric hgx-h100 --input 500 --output 50 " + flags;
  const auto pieces = words(line);
  return {pieces.begin(), pieces.end()};
}

TEST_CASE("predict gives a result with an interval for each concurrency, in the order asked") {
  const Value output = run_json(predict("--model qwen3-32b --pp 2 --concurrency 16,1,max"));
  CHECK(output.at("tp").as_number() == 4);
  const std::vector<Value>& results = output.at("results").items();
  REQUIRE(results.size() == 3);
  CHECK(results[0].at("concurrency").as_number() == 16);
  CHECK(results[2].at("concurrency").as_text() == "max");
  CHECK(results[0].at("output_tok_s").as_number() > results[1].at("output_tok_s").as_number());
  for (const Value& result : results) {
    CHECK(result.at("output_tok_s_low").as_number() < result.at("output_tok_s").as_number());
    CHECK(result.at("output_tok_s_high").as_number() > result.at("output_tok_s").as_number());
    CHECK(result.at("communication_share").as_number() > 0);
  }
}

TEST_CASE("predict --explain accounts for all of a step and all of the memory") {
  const auto flags = predict("--model mixtral-8x7b --tp 2 --pp 2 --rate 5 --explain");
  const Value result = run_json(flags).at("results").items().at(0);
  const auto sum = [&](std::initializer_list<const char*> fields) {
    double total = 0;
    for (const char* field : fields) {
      total += result.at(field).as_number();
    }
    return total;
  };
  CHECK(sum({"gemm_ms", "attention_ms", "collective_latency_ms", "collective_bandwidth_ms",
             "bubbles_ms", "overhead_ms"}) == within(1e-4, sum({"step_ms"})));
  CHECK(sum({"weights_gb", "buffers_gb", "kv_cache_gb", "unused_gb"}) ==
        within(1e-4, sum({"memory_gb"})));
  CHECK(sum({"ttft_p99_ms"}) > sum({"ttft_p50_ms"}));
  CHECK_CONTAINS(run_cli(flags).out, "collective bandwidth");
}

TEST_CASE("predict --trace writes each stage's steps, and changes no figure") {
  const TempFolder folder;
  const std::string flags = "--model qwen3-32b --tp 2 --pp 2 --concurrency 2";
  CHECK(run_cli(predict(flags + " --trace " + folder.path("t.json"))).out ==
        run_cli(predict(flags)).out);
  const std::string trace = read_text_file(folder.path("t.json"));
  CHECK(parse_json(trace, "t.json").at("traceEvents").items().size() > 100);
  CHECK_CONTAINS(trace, "gpu2-3");
  CHECK_CONTAINS(trace, "prefill 500");
}

TEST_CASE("predict refuses bad flags with status 2, and what does not fit with status 3") {
  const auto check_refused = [](const std::string& flags, int status, const std::string& message) {
    CAPTURE(flags);
    const CliResult result = run_cli(predict(flags));
    CHECK(result.status == status);
    CHECK(result.out.empty());
    CHECK_CONTAINS(result.err, message);
  };
  check_refused("--concurrency 1", 2, "--model is required");
  check_refused("--model qwen3-32b", 2, "--concurrency");
  check_refused("--model qwen3-32b --concurrency 1 --rate 1", 2, "either");
  check_refused("--model qwen3-32b --concurrency 0", 2, "--concurrency");
  check_refused("--model qwen3-32b --rate nan", 2, "--rate");
  check_refused("--model qwen3-32b --concurrency 1 --engine vlm", 2, "vllm");
  check_refused("--model qwen3-32b --concurrency 1 --weights fp9", 2, "--weights");
  check_refused("--model qwen3-32b --concurrency 1 --gpus 7,8", 2, "--gpus");
  check_refused("--model qwen3-32b --concurrency 1 --set serving.requests=-1", 2, "requests");
  check_refused("--model llama-3.1-70b --concurrency 1 --tp 1", 3, "would fit with --tp 2");
}

}  // namespace
}  // namespace fabricast::testing
