#include "calibrate/calibration/benchmarks.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/core.h>

#include "calibrate/calibration/serving_fit.hpp"
#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

struct Benchmark {
  std::string label;
  Duration measured;
  std::function<Duration(const Fabric&)> simulate;
};

std::string end_name(int end) { return end == host_end ? "host" : fmt::format("gpu{}", end); }

int socket_of(const Fabric& fabric, int gpu) {
  const int cpu = fabric.gpu_node(gpu).cpu;
  if (cpu < 0) {
    throw InputError(fmt::format("the fabric has no [[cpu]] above gpu{}", gpu));
  }
  return fabric.nodes()[cpu].index;
}

/// `p2p` is as in CopyTest.
Route route_of(const Fabric& fabric, const CopyFlow& flow, std::optional<bool> p2p) {
  GpuList gpus{flow.src, flow.dst, flow.host_near};
  std::erase(gpus, host_end);
  fabric.check_gpus(gpus, "");
  if (flow.src == host_end) {
    return fabric.route_from_host(socket_of(fabric, flow.host_near), flow.dst);
  }
  if (flow.dst == host_end) {
    return fabric.route_to_host(flow.src, socket_of(fabric, flow.host_near));
  }
  if (p2p.value_or(true)) {
    return p2p.has_value() ? fabric.peer_route(flow.src, flow.dst)
                           : fabric.route(flow.src, flow.dst);
  }
  if (const auto staged = fabric.host_route(flow.src, flow.dst)) {
    return *staged;
  }
  throw InputError("the fabric has no host memory to stage copies in");
}

/// Real links do not share fairly, so flows are compared by their total: the time that a gibibyte
/// takes at the sum of their rates.
Duration simulate_copies(const Fabric& fabric, const CopyTest& test) {
  Engine engine(fabric.resources());
  for (Tag tag = 0; tag < test.flows.size(); ++tag) {
    const Route route = route_of(fabric, test.flows[tag], test.p2p);
    engine.start_transfer(engine.add_path(route.usage, route.latency), test.flows[tag].size, tag);
  }
  Rate total;
  while (const auto done = engine.next()) {
    const CopyFlow& flow = test.flows[done->tag];
    total += flow.rate ? flow.size / done->time : Rate();
  }
  return gib(1) / total;
}

std::vector<Benchmark> copy_benchmarks(const Evidence& evidence) {
  std::vector<Benchmark> benchmarks;
  for (const CopyTest& test : evidence.copies) {
    Rate total;
    for (const CopyFlow& flow : test.flows) {
      total += flow.rate.value_or(Rate());
    }
    if (total > Rate()) {
      benchmarks.push_back(
          {fmt::format("{}, {} to {}", test.name, end_name(test.flows.front().src),
                       end_name(test.flows.front().dst)),
           gib(1) / total, [test](const Fabric& fabric) { return simulate_copies(fabric, test); }});
    }
  }
  return benchmarks;
}

std::vector<Benchmark> load_benchmarks(const Evidence& evidence) {
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(evidence.loads.size());
  for (const LatencyTest& test : evidence.loads) {
    const auto simulate = [test](const Fabric& fabric) {
      const CopyFlow flow{.src = test.src, .dst = test.dst, .host_near = test.dst};
      const Duration way = test.src == test.dst ? Duration() : route_of(fabric, flow, true).latency;
      return 2 * way + microseconds(fabric.parameters().get("load_latency"));
    };
    benchmarks.push_back(
        {fmt::format("load by gpu{} from {}", test.dst, end_name(test.src)), test.time, simulate});
  }
  return benchmarks;
}

KernelModel kernels_of(const Fabric& fabric) { return {fabric.spec().gpu, fabric.parameters()}; }

std::vector<Benchmark> memory_benchmarks(const Evidence& evidence) {
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(evidence.memory.size());
  for (const MemoryTest& test : evidence.memory) {
    benchmarks.push_back(
        {fmt::format("memory of gpu{}", test.gpu), gib(1) / test.rate,
         [](const Fabric& fabric) { return kernels_of(fabric).elementwise(gib(1)); }});
  }
  return benchmarks;
}

std::vector<Benchmark> gemm_benchmarks(const Evidence& evidence) {
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(evidence.gemms.size());
  for (const GemmTest& test : evidence.gemms) {
    const Gemm shape{.tokens = 1.0 * test.m, .outputs = 1.0 * test.n, .inputs = 1.0 * test.k};
    benchmarks.push_back(
        {fmt::format("{} x {} x {} on gpu{}", test.m, test.n, test.k, test.gpu), test.time,
         [shape](const Fabric& fabric) { return kernels_of(fabric).gemm(shape); }});
  }
  return benchmarks;
}

std::size_t row_count(const Table& table) {
  return table.setups.empty() ? 0 : table.setups.back().rows.back().index + 1;
}

void add_sweep(Table& table, Sweep sweep, const std::string& fabric_file, const std::string& id) {
  std::size_t index = row_count(table);
  for (TimedSize& row : sweep.rows) {
    row.index = index++;
  }
  try {
    const auto build = [spec = parse_fabric_spec(fabric_file, id, sweep.overrides)](
                           const Parameters& parameters) { return Fabric(spec, parameters); };
    table.setups.push_back(setup_of(sweep, {.name = "collective"}, build));
  } catch (const InputError& error) {
    throw InputError(sweep.rows.front().place, error.what());
  }
}

void add_setup(Table& table, const std::string& kind, std::vector<Benchmark> benchmarks,
               const FabricSpec& spec) {
  Setup setup{.machine = {.name = kind}};
  const std::size_t first = row_count(table);
  for (const Benchmark& benchmark : benchmarks) {
    setup.rows.push_back({.index = first + setup.rows.size(),
                          .label = benchmark.label,
                          .figures = {{kind, in_us(benchmark.measured)}}});
  }
  const auto shared = std::make_shared<const std::vector<Benchmark>>(std::move(benchmarks));
  setup.prepare = [spec, shared, first](const Parameters& parameters) -> Simulator {
    return [shared, first, fabric = Fabric(spec, parameters)](const Row& row) -> RowOutcome {
      return {.predicted = {in_us((*shared)[row.index - first].simulate(fabric))}};
    };
  };
  if (!setup.rows.empty()) {
    table.setups.push_back(std::move(setup));
  }
}

void add_served(Table& table, const std::vector<ServingTest>& tests, const FabricSpec& spec) {
  Setup setup{.machine = {.name = "serving"}};
  const std::size_t first = row_count(table);
  for (const ServingTest& test : tests) {
    setup.rows.push_back(
        {.index = first + setup.rows.size(), .place = test.place, .figures = figures_of(test)});
  }
  setup.prepare = [spec, tests, first](const Parameters& parameters) -> Simulator {
    return [tests, first, predictor = Predictor(Fabric(spec, parameters))](const Row& row) {
      const ServingTest& test = tests[row.index - first];
      return RowOutcome{predicted_figures(test, predictor.predict(test.deployment, test.workload))};
    };
  };
  if (!setup.rows.empty()) {
    table.setups.push_back(std::move(setup));
  }
}

}  // namespace

Table benchmarks_of(const Evidence& evidence, const FabricSpec& spec) {
  Table table;
  const std::string fabric_file = write_fabric_spec(spec);
  for (const Sweep& sweep : evidence.sweeps) {
    add_sweep(table, sweep, fabric_file, spec.id);
  }
  add_setup(table, "copy", copy_benchmarks(evidence), spec);
  add_setup(table, "latency", load_benchmarks(evidence), spec);
  add_setup(table, "GPU memory", memory_benchmarks(evidence), spec);
  add_setup(table, "GEMM", gemm_benchmarks(evidence), spec);
  add_served(table, evidence.served, spec);
  return table;
}

}  // namespace fabricast
