#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/workloads/models/model_config.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

const Workload few_clients{1000, 50, 8};

Deployment llama() { return {.model = load_model("llama-3.1-8b"), .layout = {.tp = 1}}; }

Prediction served(const FabricSpec& spec, const Deployment& deployment, const Workload& workload) {
  return Predictor(Fabric(spec)).predict(deployment, workload);
}

std::string text_of(const Warnings& warnings) { return join(warnings.messages(), "\n"); }

std::string warnings_for_log(const std::string& text) {
  const testing::TempFolder folder;
  Workload workload = logged_lengths(folder.write("log.csv", text));
  workload.as_logged = true;
  return text_of(served(load_fabric_spec({"hgx-h100"}), llama(), workload).warnings);
}

TEST_CASE("a config without a key that its family needs is named") {
  const auto warnings_with = [](const std::string& width) {
    const std::string config = R"({"model_type": "qwen3_moe", "num_hidden_layers": 4,
      "hidden_size": 1024, "vocab_size": 1000, "num_attention_heads": 8, "num_experts": 16,
      "num_experts_per_tok": 2, "intermediate_size": 4096, "moe_intermediate_size": )";
    return text_of(read_model_config(config + width + "}", "m.json").warnings);
  };
  CHECK(warnings_with("512").empty());
  CHECK_CONTAINS(warnings_with("null"), "'moe_intermediate_size', and this has none");
}

TEST_CASE("one long prompt at the end of a log is no overload") {
  const auto log_with_gap = [](double gap) {
    std::string text = "arrival_s,input,output\n";
    for (int row = 0; row < 100; ++row) {
      text += fmt::format("{},{},10\n", row * gap, row == 99 ? 100'000 : 4000);
    }
    return text;
  };
  CHECK(warnings_for_log(log_with_gap(0.5)).empty());
  CHECK_CONTAINS(warnings_for_log(log_with_gap(0.02)), "more than this deployment serves");
}

TEST_CASE("a log's column that seems to be about prefixes is not dropped in silence") {
  CHECK_CONTAINS(warnings_for_log("arrival_s,input,output,prefix_len\n0,100,10,50\n"),
                 "'prefix_len' is ignored");
  CHECK(warnings_for_log("arrival_s,input,output,user\n0,100,10,a\n").empty());
}

TEST_CASE("a power limit above the rating gains nothing, and an odd one is named") {
  const FabricSpec raised = load_fabric_spec({"hgx-h100", {"gpu.power_limit=2000W"}});
  CHECK(served(raised, llama(), few_clients).output_tok_s ==
        served(load_fabric_spec({"hgx-h100"}), llama(), few_clients).output_tok_s);
  CHECK_CONTAINS(text_of(raised.warnings), "above the rating of 700 W");
  CHECK_CONTAINS(text_of(load_fabric_spec({"hgx-h100", {"gpu.power_limit=90W"}}).warnings),
                 "no measurement goes that low");
}

TEST_CASE("an engine on GPUs that it lacks, and a drafter of another vocabulary, are named") {
  Deployment foreign = llama();
  foreign.engine = {.name = "trtllm"};
  CHECK_CONTAINS(text_of(served(load_fabric_spec({"mi300x-8"}), foreign, few_clients).warnings),
                 "does not run on AMD's GPUs");

  const Deployment drafted{
      .model = load_model("qwen3-32b"),
      .serving = Value::table({{"draft_tokens", 2}, {"draft_model", "llama-3.1-8b"}})};
  CHECK_CONTAINS(text_of(served(load_fabric_spec({"hgx-h100"}), drafted, few_clients).warnings),
                 "another vocabulary");
}

}  // namespace
}  // namespace fabricast
