#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/serving/memory.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::within;

const Fabric& hgx() {
  static const Fabric fabric(load_fabric_spec({"hgx-h100"}));
  return fabric;
}

Deployment under(const std::string& engine, const std::string& model, Layout layout,
                 std::initializer_list<Value::Entry> serving = {}) {
  return {.model = load_model(model),
          .layout = std::move(layout),
          .engine = parse_engine(engine, ""),
          .serving = Value::table(serving)};
}

ServingSetup setup_of(const Deployment& deployment) {
  return set_up(hgx(), deployment, hgx().parameters(), gpus_by_wiring(hgx()));
}

Prediction run(const Deployment& deployment, const Workload& workload = {1000, 100, 8}) {
  static const Predictor predictor(hgx());
  return predictor.predict(deployment, workload);
}

std::string warnings_of(const Prediction& prediction) {
  std::string all;
  for (const std::string& warning : prediction.warnings.messages()) {
    all += warning;
  }
  return all;
}

TEST_CASE("each engine gives a pipeline's spare layers to its own stages") {
  const auto stages = [](const std::string& engine) {
    std::vector<int> layers;
    for (const PipelineStage& stage : setup_of(under(engine, "deepseek-v3", {.pp = 4})).stages) {
      layers.push_back(stage.layers);
    }
    return layers;
  };
  CHECK(stages("vllm") == std::vector{15, 15, 16, 15});
  CHECK(stages("sglang") == std::vector{15, 15, 15, 16});
  CHECK(stages("trtllm") == std::vector{16, 15, 15, 15});
}

TEST_CASE("SGLang's memory fraction follows its budgets, which attention ranks divide") {
  const auto fraction = [](int tp) {
    const ServingSetup setup = setup_of(under("sglang", "llama-3.1-8b", {.tp = tp}));
    return memory_fraction_for(setup, hgx().spec().gpu,
                               plan_memory(hgx(), setup, {100, 100, 1}).budgets);
  };
  CHECK(fraction(1) == within(0.01, 0.83));
  CHECK(fraction(8) == within(0.01, 0.81));
  CHECK(run(under("sglang", "qwen3-30b-a3b", {}, {{"attention_dp", true}}))
            .scheduler.max_batch_tokens == 1024);
}

TEST_CASE("vLLM overlaps its CPU work in a pipeline for more models with each release") {
  const auto overlaps = [](const std::string& engine, const std::string& model) {
    return setup_of(under(engine, model, {.pp = 2})).overlapped;
  };
  CHECK_FALSE(overlaps("vllm:0.22", "qwen3-32b"));
  CHECK(overlaps("vllm:0.23", "qwen3-32b"));
  CHECK_FALSE(overlaps("vllm:0.28", "qwen3-30b-a3b"));
  CHECK(overlaps("vllm", "qwen3-30b-a3b"));
}

TEST_CASE(
    "vLLM's limit on sequences is for the whole pipeline, and TensorRT-LLM's for each stage") {
  const auto running = [](const std::string& engine) {
    const Prediction result = run(
        under(engine, "llama-3.1-8b", {.tp = 1, .pp = 4}, {{"max_sequences", 4}}), {100, 500, 64});
    return result.output_tok_s * in_seconds(result.tpot);
  };
  CHECK(running("vllm") == within(0.05, 4));
  CHECK(running("trtllm") == within(0.05, 16));
}

TEST_CASE("SGLang keeps room for output, and so evicts less than vLLM") {
  const auto evictions = [](const std::string& engine) {
    return run(under(engine, "qwen3-32b", {.tp = 1}, {{"memory_fraction", 0.87}}), {200, 2000, 64})
        .scheduler.evictions;
  };
  CHECK(evictions("sglang") < evictions("vllm") / 2);
}

TEST_CASE(
    "attention may be split within data-parallel groups, and a norm over all heads costs an "
    "all-reduce") {
  const auto with_attention_tp = [](int ranks) {
    return run(under("sglang", "qwen3-30b-a3b", {.ep = 8},
                     {{"attention_dp", true}, {"attention_tp", ranks}}));
  };
  CHECK(with_attention_tp(4).memory.weights < with_attention_tp(1).memory.weights * 0.9);
  const Deployment minimax = under("vllm", "minimax-m2.5", {.tp = 4});
  const ServingSetup setup = setup_of(minimax);
  CHECK(setup.shards.front().norm_reduction == bytes(8));
}

TEST_CASE("what is accepted but doubtful is named in a warning") {
  const Deployment qwen = under("vllm", "qwen3-32b", {});
  CHECK(warnings_of(run(qwen)).empty());
  CHECK_CONTAINS(warnings_of(run(qwen, {900'000, 10, 1})),
                 "beyond the context limit of qwen3-32b, which is 40960");
  CHECK_CONTAINS(warnings_of(run(under("vllm", "qwen3-32b", {.tp = 1}), {8000, 500, 64})),
                 "fewer than the 64 clients");
  CHECK_CONTAINS(warnings_of(run(under("vllm:99", "qwen3-32b", {}))), "vllm 99.0 is newer");
  CHECK_CONTAINS(warnings_of(run(under("sglang:0.1", "qwen3-32b", {}))), "is older");
  CHECK_CONTAINS(
      warnings_of(run(under("vllm", "qwen3-32b", {}, {{"requests", 10}}), {100, 10, 64})),
      "only 10 of the 64 clients");
  CHECK_CONTAINS(warnings_of(run(under("vllm", "minimax-m2.5", {}))), "quantisation blocks");
  CHECK_CONTAINS(warnings_of(run(under("vllm", "qwen3-30b-a3b", {.ep = 2}))), "cannot run ep 2");
}

}  // namespace
}  // namespace fabricast
