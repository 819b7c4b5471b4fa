#include "scenarios/workloads/training/step_graph.hpp"
#include "scenarios/workloads/training/training.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

TrainingStep step_on(const FabricSource& fabric, const TrainingJob& job,
                     const std::string& model = "llama-3.1-8b") {
  return train_step(CollectiveCache(Fabric(load_fabric_spec(fabric))), load_model(model), job);
}

TEST_CASE("a collective hides behind compute, and two on one link slow each other") {
  const CollectiveCache cache(Fabric(load_fabric_spec({"single-switch-144"})));
  const CollectiveCurve& curve =
      cache.curve({{0, 1}}, {.library = Library::ideal}, Operation::all_gather);
  const double alone = in_us(curve.time(gib(1)));

  StepGraph graph;
  const StepGraph::TaskId first = graph.add_collective(curve, gib(1), {});
  graph.add_compute(microseconds(alone / 2), {});
  CHECK(in_us(graph.replay(cache.fabric())) == within(1e-3, alone));
  graph.add_compute(microseconds(100), {first});
  CHECK(in_us(graph.replay(cache.fabric())) == within(1e-3, alone + 100));
  graph.add_collective(curve, gib(1), {});
  CHECK(in_us(graph.replay(cache.fabric())) == within(0.02, 2 * alone + 100));
  CHECK(in_us(graph.compute_time()) == within(1e-9, alone / 2 + 100));
}

TEST_CASE("NVLink hides FSDP's collectives, and PCIe does not") {
  const TrainingJob job{Strategy::fsdp, 1, 65536, 4096};
  const TrainingStep on = step_on({"hgx-h100"}, job);
  const TrainingStep off = step_on({"hgx-h100", {"nvlink.kind=none"}}, job);
  CHECK(on.tok_s == within(1e-12, 65536 / in_seconds(on.time)));
  CHECK(on.communication_share < 0.1);
  CHECK(off.communication_share > 0.3);
  CHECK(off.time > on.time);
  CHECK_CONTAINS(on.warnings.messages().back(), "not validated");

  // Six operations per parameter and token, at a plausible share of the datasheet's rate.
  const double utilisation = 6 * 8.03e9 * on.tok_s / (8 * 989e12);
  CHECK(utilisation > 0.3);
  CHECK(utilisation < 0.8);
}

TEST_CASE("DDP reduces gradients once, so a larger batch hides them better") {
  const FabricSource fabric{"dual-switch-144", {"gpu=b200"}};
  const TrainingStep small = step_on(fabric, {Strategy::ddp, 1, 32768, 4096});
  const TrainingStep large = step_on(fabric, {Strategy::ddp, 1, 1 << 21, 4096});
  CHECK(small.micro_batches.count == 1);
  CHECK(large.micro_batches.count > 1);
  CHECK(large.communication_share < small.communication_share / 4);
}

TEST_CASE("a sequence is never split among ranks") {
  const auto step_of = [](int batch) {
    return step_on({"hgx-h100"}, {Strategy::fsdp, 1, batch, 4096});
  };
  CHECK(step_of(4096).micro_batches.memory == step_of(8 * 4096).micro_batches.memory);
  CHECK(step_of(8 * 4096).tok_s == within(1e-9, 8 * step_of(4096).tok_s));
  CHECK(step_of(9 * 4096).time == step_of(16 * 4096).time);
  CHECK(step_of(8 * 4096 + 2048).time < step_of(9 * 4096).time);
  CHECK_CONTAINS(error_of([&] { return step_of(4095); }), "cannot hold one sequence");
}

TEST_CASE("training checks its memory and its split") {
  const auto refusal = [](const std::string& model) {
    return error_of<DoesNotFit>(
        [&] { return step_on({"hgx-h100"}, {Strategy::ddp, 1, 65536, 4096}, model); });
  };
  CHECK_CONTAINS(refusal("llama-3.1-8b"), "it fits with --strategy fsdp --tp 1");
  CHECK_CONTAINS(refusal("llama-3.1-405b"), "more GPUs");
  CHECK(step_on({"hgx-h100"}, {Strategy::ddp, 4, 65536, 4096}).data_parallel == 2);
  CHECK_CONTAINS(error_of([] { return step_on({"hgx-h100"}, {Strategy::ddp, 3, 65536, 4096}); }),
                 "--tp: 3 must divide");
}

}  // namespace
}  // namespace fabricast
