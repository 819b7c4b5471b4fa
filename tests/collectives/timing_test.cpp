#include "collectives/timing/timing.hpp"

#include <random>

#include <fmt/core.h>

#include "collectives/collective_curve.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"

namespace fabricast::testing {
namespace {

/// 50 GB/s ports, and `latency_us` from one GPU to another.
Fabric ideal_switch(int gpus, double latency_us, const std::string& algorithm) {
  return Fabric(parse_fabric_spec(fmt::format(R"(
      [[switch]]
      name = "sw"
      gpus = "0-{}"
      port = {{ bandwidth = "50 GB/s", latency = "{} us" }}
      [collectives]
      library = "ideal"
      algorithm = "{}")",
                                              gpus - 1, latency_us / 2, algorithm),
                                  "ideal.toml"));
}

double ideal_us(int gpus, double latency_us, const std::string& algorithm, Operation operation,
                double size) {
  return in_us(run(ideal_switch(gpus, latency_us, algorithm), operation, bytes(size)).time);
}

}  // namespace

TEST_CASE("ideal rings match their closed form") {
  for (const int n : {2, 3, 8, 17}) {
    const double size = n * 1e6;
    const double step = size / n / 50e3 + 2;
    CHECK(ideal_us(n, 2, "ring", Operation::all_reduce, size) == within(1e-9, 2 * (n - 1) * step));
    CHECK(ideal_us(n, 2, "ring", Operation::all_gather, size) == within(1e-9, (n - 1) * step));
    CHECK(ideal_us(n, 2, "ring", Operation::reduce_scatter, size) == within(1e-9, (n - 1) * step));
  }
}

TEST_CASE("ideal trees match their closed form") {
  const double size = in_bytes(gib(1));
  const double whole = size / 50e3;
  for (const int n : {2, 5, 8}) {
    // A chain is a pipeline of 16,384 rounds.
    const double chain = whole * (1 + (n - 2) / 16384.0) + (n - 1) * 2;
    CHECK(ideal_us(n, 2, "ring", Operation::broadcast, size) == within(1e-6, chain));
    CHECK(ideal_us(n, 2, "ring", Operation::reduce, size) == within(1e-6, chain));
    // A rank inside the chain sends everything both up and down.
    CHECK(ideal_us(n, 0, "tree", Operation::all_reduce, size) ==
          within(1e-3, n > 2 ? 2 * whole : whole));
    CHECK(ideal_us(n, 2, "tree", Operation::all_reduce, 1) == within(1e-3, 2 * (n - 1) * 2));
  }
}

TEST_CASE("an ideal double binary tree takes logarithmic hops and twice the bytes") {
  const Fabric cluster(parse_fabric_spec(R"(
      [[switch]]
      name = "sw"
      gpus = "0"
      port = { bandwidth = "1000 GB/s" }
      [cluster]
      nodes = 16
      nics = 1
      nic_bandwidth = "400 Gb/s"
      latency = "3 us"
      [collectives]
      library = "ideal"
      algorithm = "tree")",
                                         "cluster.toml"));
  CHECK(in_us(run(cluster, Operation::all_reduce, bytes(2)).time) == within(1e-3, 2 * 4 * 3));
  CHECK(in_us(run(cluster, Operation::all_reduce, gigabytes(1)).time) ==
        within(0.01, 2 * 1e9 / 50e3));
}

TEST_CASE("the other ideal schedules match their closed forms") {
  const double size = 8e6;
  const double whole = size / 50e3;
  const auto time = [&](const char* algorithm, Operation operation = Operation::all_reduce) {
    return ideal_us(8, 2, algorithm, operation, size);
  };
  CHECK(time("direct") == within(1e-9, 2 * (whole * 7 / 8 + 2)));
  CHECK(time("halving-doubling") == within(1e-9, 2 * (whole * 7 / 8 + 3 * 2)));
  CHECK(time("one-shot") == within(1e-9, 7 * whole + 2 * 2));
  CHECK(time("in-switch") == within(0.01, whole * 9 / 8 + 2 * 2));
  CHECK(time("auto", Operation::all_to_all) == within(1e-9, whole * 7 / 8 + 2));
  CHECK(time("auto", Operation::send_recv) == within(1e-9, whole + 2));
}

TEST_CASE("nothing without a switch's help beats the ring on one switch") {
  CHECK(ideal_us(8, 0, "ring", Operation::all_reduce, 1e8) == within(1e-9, 3500));
  for (const char* algorithm :
       {"auto", "tree", "one-shot", "two-shot", "direct", "halving-doubling", "hierarchical"}) {
    CHECK(ideal_us(8, 0, algorithm, Operation::all_reduce, 1e8) >= 3500 * (1 - 1e-9));
  }
}

TEST_CASE("no collective on a random fabric beats its GPUs' ports or any link") {
  std::mt19937 random(7);
  RandomFabrics fabrics(7);
  for (int trial = 0; trial < 40; ++trial) {
    FabricSpec spec = fabrics.next(12);
    spec.collectives = {.library = trial % 2 == 0 ? Library::ideal : Library::nccl};
    const Fabric fabric(spec);
    const int n = fabric.gpu_count();
    Rate ports;
    for (const Link& link : fabric.links()) {
      ports += link.a == 0 || link.b == 0 ? link.bandwidth : Rate();
    }
    for (const Operation operation : {Operation::all_reduce, Operation::all_gather,
                                      Operation::all_to_all, Operation::broadcast}) {
      const Bytes size = kib(n) * (1 << (random() % 12));
      const CollectiveResult result = run(fabric, operation, size);
      INFO("trial ", trial, " ", operation_names(operation));
      CHECK(result.time >= size * ((n - 1.0) / n) / ports * (1 - 1e-9));
      CHECK((n == 1 || result.time >= wire_time(fabric, result, size) * (1 - 1e-9)));
    }
  }
}

TEST_CASE("extrapolating rounds moves no time by more than 1%") {
  struct Case {
    const char* fabric;
    Overrides overrides;
    Operation operation;
    Method method;
  };
  const std::vector<Case> cases{
      {"dual-switch-144", {}, Operation::all_reduce, {Algorithm::ring}},
      {"dual-switch-144", {"pcie.p2p=false"}, Operation::all_gather, {Algorithm::ring}},
      {"dual-switch-144", {}, Operation::all_to_all, {Algorithm::direct}},
      {"dual-switch-144", {}, Operation::all_reduce, {Algorithm::tree}},
      {"direct-attach-2s", {}, Operation::broadcast, {Algorithm::ring}},
      {"dgx1-v100", {}, Operation::all_reduce, {Algorithm::ring, Protocol::ll128}},
      {"hgx-h100", {}, Operation::all_reduce, {Algorithm::nvls}},
      {"hgx-a100", {"cluster.nodes=4"}, Operation::all_reduce, {Algorithm::tree}}};
  for (const Case& each : cases) {
    const Fabric fabric = preset(each.fabric, each.overrides);
    const Communicator communicator = communicator_of(fabric);
    const std::vector<Call> calls{
        {&communicator.group(), make_pipeline(communicator.group(), communicator.rings(),
                                              each.operation, mib(777), each.method)}};
    INFO(std::string(each.fabric), " ", algorithm_names(each.method.algorithm));
    REQUIRE(calls[0].pipeline.job.rounds > 3 * calls[0].pipeline.rounds_to_fill + 1);
    CHECK(in_us(time_calls(calls).time) ==
          within(0.01, in_us(time_calls(calls, Rounds::simulate_all).time)));
  }
}

TEST_CASE("a curve stays within 3% of the simulation for 95% of sizes, and 1% on average") {
  std::mt19937 random(11);
  std::uniform_real_distribution<double> doublings(10, 28);
  int samples = 0;
  int far_off = 0;
  double total_error = 0;
  for (const char* name : {"dual-switch-144", "single-hop-320", "hgx-h100"}) {
    const Communicator communicator = communicator_of(preset(name, {"collectives.library=vllm"}));
    const CollectiveCurve curve(communicator, Operation::all_reduce);
    for (int trial = 0; trial < 60; ++trial, ++samples) {
      const Bytes size = bytes(std::round(std::exp2(doublings(random))));
      const double error =
          std::abs(curve.time(size) / communicator.run(Operation::all_reduce, size).time - 1);
      total_error += error;
      far_off += error > 0.03 ? 1 : 0;
    }
  }
  CHECK(total_error / samples < 0.01);
  CHECK(far_off <= samples / 20);
}

}  // namespace fabricast::testing
