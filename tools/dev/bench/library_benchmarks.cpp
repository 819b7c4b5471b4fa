// The layers, called within this process.
#include <benchmark/benchmark.h>

#include "collectives/communicator.hpp"
#include "collectives/replay/replay.hpp"
#include "scenarios/studies/compare/comparison.hpp"
#include "scenarios/studies/plan/ranking.hpp"
#include "scenarios/workloads/serving/predict.hpp"
#include "tools/dev/bench/workloads.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::bench {
namespace {

template <class Work>
void repeat(benchmark::State& state, const Work& work) {
  for ([[maybe_unused]] const auto round : state) {
    auto result = work();
    benchmark::DoNotOptimize(result);
  }
}

Fabric preset(const char* name) { return Fabric(load_fabric_spec({.fabric = name})); }

/// Items are transfers.
void replay(benchmark::State& state, const std::string& text, int ranks, int ranks_per_leaf) {
  const Fabric fabric(parse_fabric_spec(leaf_fabric(ranks, ranks_per_leaf), "fabric"));
  const CopySchedule schedule = parse_copy_schedule(text, "schedule", ranks);
  repeat(state, [&] { return replay_copies(schedule, fabric); });
  state.SetItemsProcessed(state.iterations() * std::ssize(schedule.graph.tasks()));
}

void engine_ring(benchmark::State& state) { replay(state, ring_schedule(256, 510), 256, 256); }

void engine_all_to_all(benchmark::State& state, int ranks_per_leaf) {
  replay(state, all_to_all_schedule(64), 64, ranks_per_leaf);
}

void read_schedule(benchmark::State& state) {
  const std::string text = ring_schedule(1000, 1000);
  repeat(state, [&] { return parse_copy_schedule(text, "schedule", 1000); });
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

void collective(benchmark::State& state, const char* name, Operation operation, Bytes size) {
  const Fabric fabric = preset(name);
  const Communicator all(fabric, {first_gpus(fabric.gpu_count())}, fabric.spec().collectives);
  repeat(state, [&] { return all.run(operation, size); });
}

/// Llama 3.1 70B under TP8 with 64 clients.
void predict(benchmark::State& state, bool warm) {
  const Fabric fabric = preset("dual-switch-144");
  const Deployment deployment{.model = load_model("llama-3.1-70b"), .layout = {.tp = 8}};
  const Workload workload{.input_tokens = 1000, .output_tokens = 500, .clients = 64};
  const Predictor warmed(fabric);
  static_cast<void>(warmed.predict(deployment, workload));
  repeat(state, [&] { return (warm ? warmed : Predictor(fabric)).predict(deployment, workload); });
}

void compare_scenario(benchmark::State& state, const char* name) {
  const Scenario scenario = read_scenario(open_scenario(name));
  repeat(state, [&] { return compare(scenario, {.threads = 1}); });
}

void plan(benchmark::State& state, const char* name) {
  const Plan question = read_plan(open_plan(name));
  repeat(state, [&] { return rank(question, search(question, {.threads = 1})); });
}

constexpr auto ms = benchmark::kMillisecond;

BENCHMARK(engine_ring)->Unit(ms);
BENCHMARK_CAPTURE(engine_all_to_all, leaves, 8)->Unit(ms);
BENCHMARK_CAPTURE(engine_all_to_all, one_switch, 64)->Unit(ms);
BENCHMARK(read_schedule)->Unit(ms);
BENCHMARK_CAPTURE(collective, pcie_64KiB, "dual-switch-144", Operation::all_reduce, kib(64))
    ->Unit(ms);
BENCHMARK_CAPTURE(collective, pcie_1GiB, "dual-switch-144", Operation::all_reduce, gib(1))
    ->Unit(ms);
BENCHMARK_CAPTURE(collective, nvl72_1GiB, "gb200-nvl72", Operation::all_reduce, gib(1))->Unit(ms);
BENCHMARK_CAPTURE(collective, nvl72_all_to_all, "gb200-nvl72", Operation::all_to_all, gib(1))
    ->Unit(ms);
BENCHMARK_CAPTURE(predict, warm, true)->Unit(ms);
BENCHMARK_CAPTURE(predict, cold, false)->Unit(ms);
BENCHMARK_CAPTURE(compare_scenario, astera, "astera")->Unit(ms);
BENCHMARK_CAPTURE(plan, small, "llama-70b-chat")->Unit(ms);
BENCHMARK_CAPTURE(plan, sweep, "pcie-sweep")->Unit(ms);

}  // namespace
}  // namespace fabricast::bench
