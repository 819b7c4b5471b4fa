#include "base/files.hpp"
#include "tests/support/checks.hpp"
#include "tests/tools/calibration_bench.hpp"

namespace fabricast::testing {
namespace {

Value predicted(const std::string& fabric, int clients) {
  return run_json({"predict", "--fabric", fabric, "--model", "llama-3.1-8b", "--tp", "2",
                   "--replicas", "1", "--input", "512", "--output", "64", "--concurrency",
                   std::to_string(clients)})
      .at("results")
      .items()
      .front();
}

/// What vLLM's benchmark would save for 16 clients, were every time `factor` times as long.
std::string vllm_result(const std::string& fabric, double factor,
                        const std::string& model = "meta-llama/Llama-3.1-8B-Instruct") {
  const Value run = predicted(fabric, 16);
  const double requests = run.at("requests").as_number();
  return to_json(Value::table({{"backend", "vllm"},
                               {"model_id", model},
                               {"max_concurrency", 16},
                               {"completed", requests},
                               {"total_input_tokens", requests * 512},
                               {"total_output_tokens", requests * 64},
                               {"output_throughput", run.at("output_tok_s").as_number() / factor},
                               {"mean_ttft_ms", run.at("ttft_ms").as_number() * factor},
                               {"mean_tpot_ms", run.at("tpot_ms").as_number() * factor}}));
}

std::vector<std::string> on_two_gpus(const Bench& bench, const std::string& result) {
  std::vector<std::string> command = bench.command(result);
  command.insert(command.end(), {"--tp", "2", "--replicas", "1"});
  return command;
}

TEST_CASE("calibrated on one concurrency, a slower server is predicted at the others") {
  const Bench bench;
  const Value result = run_json(on_two_gpus(bench, vllm_result(bench.fabric, 1.25)));
  CHECK(result.at("error_before").as_number() == within(0.1, 0.25));
  CHECK(result.at("error_after").as_number() < 0.03);
  for (const int clients : {2, 64}) {
    const Value before = predicted(bench.fabric, clients);
    const Value after = predicted(bench.output, clients);
    const auto width = [](const Value& run) {
      return run.at("output_tok_s_high").as_number() / run.at("output_tok_s_low").as_number();
    };
    CHECK(after.at("output_tok_s").as_number() ==
          within(0.06, before.at("output_tok_s").as_number() / 1.25));
    CHECK(width(after) < width(before));
  }
}

TEST_CASE("a serving result far from any healthy server's fits nothing") {
  const Bench bench;
  const Value result = run_json(on_two_gpus(bench, vllm_result(bench.fabric, 3)));
  CHECK_CONTAINS(faults_of(result), "3.0 times as slow");
  CHECK(result.at("parameters").items().empty());
  CHECK_CONTAINS(run_cli(on_two_gpus(bench, vllm_result(bench.fabric, 1.7))).err,
                 "1.7 times as slow as predicted, and the fitted values absorb this");
}

TEST_CASE("a serving result of an unknown model asks for --model") {
  const Bench bench;
  const CliResult refused = run_cli(on_two_gpus(bench, vllm_result(bench.fabric, 1, "/srv/ours")));
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.err, "the catalog lacks the model '/srv/ours'; add --model");
}

}  // namespace
}  // namespace fabricast::testing
