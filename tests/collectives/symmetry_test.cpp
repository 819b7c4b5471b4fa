#include "collectives/timing/symmetry.hpp"

#include <algorithm>

#include "collectives/timing/timing.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

struct Case {
  const char* fabric;
  Overrides overrides;
  Operation operation;
  Method method;
  /// All GPUs in one group if empty.
  std::vector<GpuList> groups;
};

/// Groups that each take one GPU of every server.
std::vector<GpuList> rails(int servers) {
  std::vector<GpuList> groups(8);
  for (int gpu = 0; gpu < 8 * servers; ++gpu) {
    groups[gpu % 8].push_back(gpu);
  }
  return groups;
}

GpuList all_but(int missing, int count) {
  GpuList gpus = first_gpus(count);
  std::erase(gpus, missing);
  return gpus;
}

std::vector<Case> cases() {
  using enum Operation;
  const Overrides five{"cluster.nodes=5"};
  const Overrides spine{"cluster.nodes=5", "cluster.oversubscription=4", "cluster.leaf_nodes=2"};
  const Overrides pcie{"cluster.nodes=4", "cluster.nics=2"};
  const Method ring{Algorithm::ring, Protocol::simple};
  const Method tree{Algorithm::tree, Protocol::simple};
  const Method direct{Algorithm::direct, Protocol::simple};
  return {{"hgx-h100", five, all_reduce, ring},
          {"hgx-h100", five, all_gather, {Algorithm::ring, Protocol::ll128}},
          {"hgx-h100", five, all_reduce, tree},
          {"hgx-h100", {"cluster.nodes=6"}, all_reduce, {Algorithm::nvls, Protocol::simple}},
          {"hgx-h100", five, all_reduce, {Algorithm::hierarchical, Protocol::simple}},
          {"hgx-h100", five, broadcast, ring},
          {"hgx-h100", five, send_recv, direct},
          {"hgx-h100", five, all_to_all, direct},
          {"hgx-h100", five, all_to_all, direct, {all_but(11, 40)}},
          {"hgx-h100", five, reduce_scatter, ring, {all_but(11, 40)}},
          {"hgx-h100", five, all_gather, {Algorithm::pat, Protocol::simple}, rails(5)},
          {"hgx-h100", spine, all_to_all, direct},
          {"hgx-h100", spine, all_to_all, direct, rails(5)},
          {"hgx-h100", spine, all_reduce, tree, rails(5)},
          {"hgx-h100", spine, all_gather, ring},
          {"dual-switch-144", pcie, all_reduce, ring},
          {"dual-switch-144", pcie, all_reduce, tree},
          {"dual-switch-144", pcie, all_to_all, direct},
          {"gb200-nvl72", {}, all_gather, ring},
          {"gb200-nvl72", {}, all_to_all, direct}};
}

std::vector<double> weights_of(const Fabric& fabric, const CollectiveResult& result) {
  std::vector<double> weights(fabric.resources().size());
  for (const Usage& use : result.load) {
    weights[use.resource] = use.weight;
  }
  return weights;
}

/// The kinds of worker in a 1 GiB collective of whole servers.
std::ptrdiff_t kinds_in(int servers, Operation operation, Method method) {
  const Communicator all =
      communicator_of(preset("hgx-h100", {"cluster.nodes=" + std::to_string(servers)}));
  const Pipeline pipeline = make_pipeline(all.group(), all.rings(), operation, gib(1), method);
  const auto schedule = pipeline.make_schedule(pipeline.job);
  const Costs costs(all.group(), pipeline, {});
  const Symmetry symmetry = find_symmetry({{&all.group(), &pipeline, schedule.get(), &costs}});
  return std::ssize(std::set(symmetry.first_threads.begin(), symmetry.first_threads.end()));
}

}  // namespace

TEST_CASE("simulating one worker of each kind gives the result of simulating them all") {
  int number = 0;
  for (const Case& each : cases()) {
    const Fabric fabric = preset(each.fabric, each.overrides);
    std::vector<Communicator> groups;
    for (const GpuList& gpus : each.groups.empty() ? std::vector<GpuList>(1) : each.groups) {
      groups.push_back(communicator_of(fabric, gpus));
    }
    ++number;
    for (const Bytes size : {bytes(8), bytes(1000003), bytes(77777777)}) {
      INFO("case ", number, ", ", to_text(size));
      std::vector<Call> calls;
      calls.reserve(groups.size());
      for (const Communicator& one : groups) {
        calls.push_back({&one.group(), make_pipeline(one.group(), one.rings(), each.operation, size,
                                                     each.method)});
      }
      const CollectiveResult quick = time_calls(calls);
      const CollectiveResult padded = time_calls(calls, Rounds::extrapolate, Simulated::all_padded);
      CHECK(in_us(quick.time) == within(1e-6, in_us(padded.time)));
      // Padding makes unequal chunks equal, which moves a size that does not divide evenly.
      CHECK(in_us(quick.time) ==
            within(0.02, in_us(time_calls(calls, Rounds::extrapolate, Simulated::all).time)));
      CHECK(quick.bottleneck == padded.bottleneck);
      CHECK(quick.collapse_risk == padded.collapse_risk);
      CHECK(std::ranges::equal(weights_of(fabric, quick), weights_of(fabric, padded),
                               [](double a, double b) { return std::abs(a - b) <= 1e-6 * b; }));
    }
  }
}

TEST_CASE("more servers add no kinds of worker to a ring or an all-to-all") {
  const Method ring{Algorithm::ring, Protocol::simple};
  const Method direct{Algorithm::direct, Protocol::simple};
  CHECK(kinds_in(16, Operation::all_gather, ring) == kinds_in(8, Operation::all_gather, ring));
  CHECK(kinds_in(16, Operation::all_to_all, direct) == 16);
}

}  // namespace fabricast::testing
