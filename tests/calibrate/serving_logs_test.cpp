#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/logs/log.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::source_path;
using testing::within;

std::string vllm_console(const std::string& from = "Illustrative", const std::string& to = "") {
  std::string text = read_text_file(source_path("examples/calibration/vllm-bench.txt"));
  REQUIRE(contains(text, from));
  replace_all(text, from, to);
  return text;
}

TEST_CASE("every tool's result of one run gives the same figures") {
  const std::vector<std::pair<LogKind, std::string>> results{
      {LogKind::vllm_console, vllm_console()},
      {LogKind::vllm_console,
       vllm_console("Total token", "Peak output token throughput (tok/s): 800.00\nTotal token")},
      {LogKind::sglang_console, vllm_console("Maximum request", "Concurrency: 15.2\nMax request")},
      {LogKind::vllm_json,
       R"({"completed": 160, "total_input_tokens": 163840, "total_output_tokens": 40960,
           "request_rate": "inf", "output_throughput": 599.97, "mean_ttft_ms": 780,
           "mean_tpot_ms": 23.7, "generated_texts": ["a } and a \" {"]})"},
      {LogKind::trtllm_bench,
       "Number of requests: 160\nNumber of concurrent requests: 15.2\n"
       "Average Input Length (tokens): 1024.0000\nAverage Output Length (tokens): 256.0000\n"
       "Total Output Throughput (tokens/sec): 599.97\nTotal Token Throughput (tokens/sec): "
       "2999.85\n"
       "Average time-to-first-token [TTFT] (ms): 780.0\n"
       "Average time-per-output-token [TPOT] (ms): 23.7\n"},
      {LogKind::aiperf_table,
       "\u2502 Time to First Token (ms) \u2502 780.00 \u2502 1.00 \u2502\n"
       "\u2502 Inter Token Latency (ms) \u2502 23.70 \u2502 1.00 \u2502\n"
       "\u2502 Output Sequence Length (tokens) \u2502 256.00 \u2502 1.00 \u2502\n"
       "\u2502 Input Sequence Length (tokens) \u2502 1,024.00 \u2502 1.00 \u2502\n"
       "\u2502 Output Token Throughput (tokens/sec) \u2502 599.97 \u2502 N/A \u2502\n"
       "\u2502 Request Count (requests) \u2502 160.00 \u2502 N/A \u2502\n"},
      {LogKind::aiperf_json,
       R"({"request_count": {"avg": 160}, "output_token_throughput": {"avg": 599.97},
           "input_sequence_length": {"avg": 1024}, "output_sequence_length": {"avg": 256},
           "time_to_first_token": {"unit": "ms", "avg": 780},
           "inter_token_latency": {"unit": "ms", "avg": 23.7}})"}};
  for (const auto& [kind, text] : results) {
    const Log log = read_log(text, "result");
    CHECK(log.kind == kind);
    CHECK(log.warnings.messages().empty());
    REQUIRE(log.served.size() == 1);
    const ServingRun& run = log.served.front();
    CHECK(run.output_tok_s == 599.97);
    CHECK(run.requests == 160);
    CHECK(run.mean_input == 1024);
    CHECK(run.mean_output == 256);
    CHECK(in_ms(run.ttft.value_or(Duration())) == within(1e-9, 780));
    CHECK(in_ms(run.tpot.value_or(Duration())) == within(1e-9, 23.7));
    CHECK(run.concurrency.value_or(16) == 16);
  }
}

TEST_CASE("appended runs keep their own loads, and SGLang's say how the server ran") {
  const Log log = load_log(source_path("examples/logs/sglang-bench.jsonl"));
  REQUIRE(log.served.size() == 2);
  const ServingRun& closed = log.served[0];
  CHECK(closed.concurrency == 8);
  CHECK_FALSE(closed.requests_per_s);
  CHECK(closed.mean_input == 750);
  CHECK(closed.flags.at("engine") == "sglang:0.5.6");
  CHECK(closed.flags.at("tp") == "2");
  CHECK(closed.settings.at("length_spread") == "0.5");
  CHECK_FALSE(log.served[1].concurrency);
  CHECK(log.served[1].requests_per_s == 1.5);

  const Log pasted = read_log(vllm_console() + vllm_console("Maximum request", "Peak"), "runs");
  REQUIRE(pasted.served.size() == 2);
  CHECK(pasted.served[0].concurrency == 16);
  CHECK_FALSE(pasted.served[1].concurrency);
}

TEST_CASE("a result that is damaged or partly failed says so") {
  const auto refusal = [](const std::string& text) {
    return error_of([&] { return read_log(text, "result"); });
  };
  const auto warnings = [](const std::string& text) {
    return join(read_log(text, "result").warnings.messages(), "\n");
  };
  CHECK_CONTAINS(refusal(vllm_console("599.97", "fast")), "result:10: cannot read 'fast'");
  CHECK_CONTAINS(refusal(vllm_console("Total input", "")), "no usable count of input tokens");
  CHECK_CONTAINS(refusal(vllm_console("599.97", "0.00")), "Successful requests: 64");
  CHECK_CONTAINS(warnings(vllm_console("599.97", "59997")), "its duration is 68.27 s");
  CHECK_CONTAINS(warnings(vllm_console("Maximum", "Failed requests: 3\nMaximum")),
                 "3 requests failed");
}

}  // namespace
}  // namespace fabricast
