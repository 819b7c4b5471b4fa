#include "base/json.hpp"
#include "scenarios/workloads/training/schedule.hpp"
#include "scenarios/workloads/training/training.hpp"
#include "sim/trace.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

const CollectiveCache& hgx() {
  static const CollectiveCache cache(Fabric(load_fabric_spec({"hgx-h100"})));
  return cache;
}

const CollectiveCache& without_nvlink() {
  static const CollectiveCache cache(Fabric(load_fabric_spec({"hgx-h100", {"nvlink.kind=none"}})));
  return cache;
}

/// An 8B model under FSDP on eight GPUs, with `changes` in JSON.
TrainingJob job_with(const std::string& changes) {
  Value keys = Value::table({{"strategy", "fsdp"}, {"batch_tokens", 65536}, {"sequence", 4096}});
  const Value own = parse_json("{" + changes + "}", "job");
  for (const auto& [key, value] : own.entries()) {
    keys.set(key, value);
  }
  return read_training_job(keys);
}

TrainingStep step_with(const std::string& changes, const CollectiveCache& fabric = hgx(),
                       const Model& model = load_model("llama-3.1-8b")) {
  return train_step(fabric, model, job_with(changes));
}

Model small_model() {
  const testing::TempFolder folder;
  return load_model(
      folder.write("config.json",
                   R"({"model_type": "llama", "num_hidden_layers": 8, "hidden_size": 1024, )"
                   R"("num_attention_heads": 16, "intermediate_size": 4096, "vocab_size": 8000})"));
}

TEST_CASE("a collective slows the kernels beside it, and two on one link slow each other") {
  const CollectiveCache cache(Fabric(load_fabric_spec({"single-switch-144"})));
  const auto curve = [&](Operation operation) -> const CollectiveCurve& {
    return cache.curve({{0, 1}}, {.library = Library::ideal}, operation);
  };
  const Duration alone = curve(Operation::all_gather).time(gib(1));

  StepGraph graph(cache.fabric(), 2, 0.25);
  graph.add_collective({StepActivity::weights}, curve(Operation::all_gather), gib(1), {});
  const StepGraph::TaskId hidden = graph.add_work({StepActivity::forward}, alone / 2, {});
  CHECK(graph.replay({}) / alone == within(1e-3, 1));
  graph.add_work({StepActivity::forward}, alone, {hidden});
  CHECK(graph.replay({}) / alone == within(1e-3, 1.75));
  CHECK(graph.replay({.collectives = 0}) / alone == within(1e-9, 1.5));

  graph.add_collective({StepActivity::gradients, 1}, curve(Operation::reduce_scatter), gib(1), {});
  CHECK(graph.replay({}) / alone == within(0.03, 2));
}

TEST_CASE("NVLink hides FSDP's collectives, and PCIe does not") {
  const TrainingStep on = step_with("");
  const TrainingStep off = step_with("", without_nvlink());
  CHECK(on.tok_s == within(1e-12, 65536 / in_seconds(on.time)));
  CHECK(on.communication_share < 0.1);
  CHECK(off.communication_share > 0.3);

  // Six operations per parameter and token, at a plausible share of the datasheet's rate.
  const double utilisation = 6 * 8.03e9 * on.tok_s / (8 * 989e12);
  CHECK(utilisation > 0.3);
  CHECK(utilisation < 0.55);

  // The kernels' error is common to both, so a ratio is surer than independent errors would be.
  CHECK(deviation_of(terms_of_ratio(on.terms, off.terms)) <
        std::hypot(deviation_of(on.terms), deviation_of(off.terms)));
  CHECK(deviation_of(terms_of_ratio(on.terms, step_with("").terms)) == 0);
}

TEST_CASE("each strategy shards more, and moves what it must") {
  const auto step_of = [](const std::string& strategy) {
    return step_with(
        R"("trainer": "llmq", "micro_batches": 2, "recompute": "full", "strategy": ")" + strategy +
        '"');
  };
  const TrainingStep ddp = step_of("ddp");
  const TrainingStep zero1 = step_of("zero1");
  const TrainingStep zero2 = step_of("zero2");
  const TrainingStep fsdp = step_of("fsdp");
  CHECK(ddp.memory.optimiser / zero1.memory.optimiser == within(1e-9, 8));
  CHECK(zero1.memory.gradients / zero2.memory.gradients == within(1e-9, 8));
  CHECK(zero2.memory.weights / fsdp.memory.weights == within(1e-9, 8));
  CHECK(ddp.busy[StepActivity::weights] == Duration());
  CHECK(zero2.busy[StepActivity::gradients] / zero1.busy[StepActivity::gradients] ==
        within(1e-9, 2));
  // Both passes of both micro-batches gather the layers.
  CHECK(fsdp.busy[StepActivity::weights] / zero2.busy[StepActivity::weights] == within(0.1, 3.75));
}

TEST_CASE("a trainer that does not overlap pays for all of its gradients") {
  const std::string job = R"("strategy": "zero1", "tp": 2, "micro_batches": 4, "trainer": )";
  const auto hidden_share = [&](const std::string& trainer) {
    const TrainingStep step = step_with(job + trainer);
    const Duration data = step.busy[StepActivity::gradients] + step.busy[StepActivity::weights];
    return 1 - (step.time * step.communication_share - step.busy[StepActivity::tensor]) / data;
  };
  CHECK(hidden_share(R"("llmq")") > 0.4);
  const TrainingStep megatron =
      step_with(R"("strategy": "ddp", "trainer": "megatron-2022")", hgx(), small_model());
  CHECK(megatron.time * megatron.communication_share / megatron.busy[StepActivity::gradients] ==
        within(1e-6, 1));
}

TEST_CASE("recomputation trades time for memory, and fp8 speeds the layers") {
  const TrainingStep none = step_with(R"("micro_batches": 1, "recompute": "none")");
  const TrainingStep selective = step_with(R"("micro_batches": 1, "recompute": "selective")");
  const TrainingStep full = step_with(R"("micro_batches": 1, "recompute": "full")");
  CHECK(none.time < selective.time);
  CHECK(selective.time < full.time);
  CHECK(none.memory.activations > selective.memory.activations);
  CHECK(selective.memory.activations > full.memory.activations);
  CHECK(full.busy[StepActivity::recompute] / full.busy[StepActivity::forward] == within(0.1, 0.92));
  CHECK(step_with("").time <= none.time);
  CHECK(none.time / step_with(R"("precision": "fp8")").time == within(0.2, 1.3));
  CHECK(step_with(R"("precision": "fp16")").time == step_with("").time);
}

TEST_CASE("a pipeline's bubble is that of 1F1B, and a long step follows from two short ones") {
  const std::string job =
      R"("trainer": "llmq", "strategy": "ddp", "pp": 4, "gpus": "0-3", "recompute": "none", )";
  const TrainingStep step = step_with(job + R"("batch_tokens": 131072, "micro_batches": 32)");
  // The other three stages each take one micro-batch to fill and drain, but have no output head.
  CHECK(step.bubble / step.busy.kernels() == within(0.25, 0.8 * 3 / 32));
  CHECK((step.busy.kernels() + step.bubble + step.host_wait) / step.time ==
        within(1e-9, 1 - step.communication_share));

  const Parameters& parameters = hgx().fabric().parameters();
  const Partition whole(load_model("llama-3.1-8b"), job_with(job + R"("batch_tokens": 131072)"),
                        step.gpus);
  const Duration in_full = schedule_step(hgx(), parameters, whole, step.micro_batches)
                               .replay({.collectives = parameters.get("collective_stretch")});
  CHECK(in_full / step.time == within(1e-3, 1));
  CHECK(step_with(job + R"("batch_tokens": 131072)").micro_batches.count == 32);
}

TEST_CASE("small micro-batches wait for the host, unless CUDA graphs launch them") {
  const auto waiting = [](const std::string& trainer) {
    const TrainingStep step =
        step_with(R"("gpus": 0, "batch_tokens": 1024, "sequence": 128, "micro_batches": 8, )"
                  R"("trainer": )" +
                      trainer,
                  hgx(), small_model());
    return step.host_wait / step.time;
  };
  CHECK(waiting(R"("huggingface")") > 0.3);
  CHECK(waiting(R"("llmq")") < 1e-9);
}

TEST_CASE("LoRA fits where full training does not, and hardly needs the fabric") {
  const std::string job = R"("strategy": "ddp", "lora_rank": 16)";
  const TrainingStep lora = step_with(job, without_nvlink());
  // Llama's four matrices of a layer have 69,632 inputs and outputs between them.
  CHECK(in_bytes(lora.memory.gradients) == within(1e-9, 2.0 * 16 * 69632 * 32));
  CHECK(lora.communication_share < 0.05);
  CHECK(lora.busy[StepActivity::backward] < step_with("").busy[StepActivity::backward]);
  CHECK_CONTAINS(lora.warnings.messages().back(), "no measurement checks LoRA");
  CHECK(deviation_of(lora.terms) > deviation_of(step_with("").terms));
}

TEST_CASE("a GPU with fewer watts trains slower, and an unmeasured kind has a wider interval") {
  const auto on = [](const std::string& fabric, std::vector<std::string> overrides = {}) {
    return step_with(R"("gpus": 0)",
                     CollectiveCache(Fabric(load_fabric_spec({fabric, std::move(overrides)}))),
                     small_model());
  };
  const TrainingStep rated = on("hgx-h100");
  CHECK(on("hgx-h100", {"gpu.power=350 W"}).time > 1.1 * rated.time);
  CHECK(on("hgx-h100", {"gpu.power_limit=350 W"}).time > 1.1 * rated.time);
  CHECK(rated.warnings.messages().empty());

  const TrainingStep amd = on("mi300x-8");
  CHECK_CONTAINS(amd.warnings.messages().back(), "no measured training run is on a cdna3 GPU");
  CHECK(deviation_of(amd.terms) > deviation_of(rated.terms));
}

TEST_CASE("a free choice leaves spare memory, and a job that leaves none is warned of") {
  const Bytes memory = hgx().fabric().spec().gpu.memory;
  const std::string tight = R"("micro_batches": 1, "batch_tokens": 98304, "sequence": 1024)";
  const TrainingStep told = step_with(tight + R"(, "recompute": "none")");
  CHECK(told.memory.total() > 0.9 * memory);
  CHECK_CONTAINS(told.warnings.messages().back(), "fragmentation may still stop it");
  CHECK(step_with(tight).micro_batches.recompute == Recompute::selective);
}

TEST_CASE("a sequence is never split among ranks") {
  const auto step_of = [](int batch) {
    return step_with(R"("batch_tokens": )" + std::to_string(batch));
  };
  CHECK(step_of(4096).memory.total() == step_of(8 * 4096).memory.total());
  CHECK(step_of(8 * 4096).tok_s == within(1e-9, 8 * step_of(4096).tok_s));
  CHECK(step_of(9 * 4096).time == step_of(16 * 4096).time);
  CHECK(step_of(8 * 4096 + 2048).time < step_of(9 * 4096).time);
  CHECK_CONTAINS(error_of([&] { return step_of(4095); }), "cannot hold one sequence");
}

TEST_CASE("a step's trace has its streams") {
  Trace trace;
  simulate_training(hgx(), small_model(), job_with(R"("tp": 2, "pp": 2)"), {.trace = &trace});
  const std::string json = trace.to_json();
  for (const char* track : {"stage 0 host", "stage 1 kernels", "stage 0 tensor-parallel",
                            "stage 1 gradients", "stage 0 weights", "stage 1 pipeline"}) {
    CHECK_CONTAINS(json, track);
  }
}

TEST_CASE("training checks its memory and its layout") {
  const auto too_large = [](const std::string& changes, const std::string& model) {
    return error_of<DoesNotFit>([&] { return step_with(changes, hgx(), load_model(model)); });
  };
  CHECK_CONTAINS(too_large(R"("strategy": "ddp")", "llama-3.1-8b"),
                 "it fits with --strategy fsdp --tp 1");
  CHECK_CONTAINS(too_large("", "llama-3.1-405b"), "more GPUs");
  CHECK_CONTAINS(too_large(R"("batch_tokens": 4194304, "micro_batches": 1)", "llama-3.1-8b"),
                 "--micro-batches and --recompute are left out");

  const auto refusal = [](const std::string& changes) {
    return error_of([&] { return step_with(changes); });
  };
  CHECK_CONTAINS(refusal(R"("tp": 3)"), "--tp: 3 must divide");
  CHECK_CONTAINS(refusal(R"("tp": 4, "pp": 4)"), "--pp: tp 4 times pp 4 must divide the 8 GPUs");
  CHECK_CONTAINS(refusal(R"("gpus": 8)"), "--gpus: hgx-h100 has no GPU 8");
  CHECK_CONTAINS(refusal(R"("micro_batches": 3)"), "use 2 or fewer");
  CHECK_CONTAINS(refusal(R"("trainer": "megatrom")"), "megatron");
  const CollectiveCache ampere(Fabric(load_fabric_spec({"hgx-a100"})));
  CHECK_CONTAINS(error_of([&] { return step_with(R"("precision": "fp8")", ampere); }),
                 "no fp8 arithmetic");
}

}  // namespace
}  // namespace fabricast
