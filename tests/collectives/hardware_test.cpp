#include <fmt/core.h>

#include "base/text.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast::testing {
namespace {

/// Two EPYC sockets, each with two switches of two GPUs.
FabricSpec four_switches(const Overrides& overrides) {
  std::string text = "gpu = \"rtx-pro-6000-server\"\n";
  for (const int socket : {0, 1}) {
    text += fmt::format("[[cpu]]\nname = \"cpu{}\"\nmodel = \"epyc-turin\"\n", socket);
  }
  for (const int chip : {0, 1, 2, 3}) {
    text += fmt::format(
        "[[switch]]\nname = \"sw{}\"\nmodel = \"pex89144\"\nparent = \"cpu{}\"\ngpus = [{}, {}]\n",
        chip, chip / 2, 2 * chip, 2 * chip + 1);
  }
  return parse_fabric_spec(text, "server.toml", overrides);
}

FabricSpec split_chips(Overrides overrides = {}) {
  overrides.insert(overrides.begin(),
                   {"switch.sw1.same_chip_as=sw0", "switch.sw3.same_chip_as=sw2"});
  return four_switches(overrides);
}

TEST_CASE("the halves of a chip forward to each other, though NCCL sees two switches") {
  const Fabric halves(split_chips());
  CHECK(halves.path_class(0, 2) == PathClass::phb);
  CHECK_FALSE(halves.peer_route(0, 2).through_cpu);
  CHECK(halves.peer_route(0, 2).bandwidth == halves.peer_route(0, 1).bandwidth);
  CHECK(halves.peer_route(0, 4).through_cpu);
  CHECK(Fabric(split_chips({"pcie.acs=true"})).peer_route(0, 2).through_cpu);

  const auto all_to_all = [](const FabricSpec& spec) {
    return bus_bandwidth(Fabric(spec), Operation::all_to_all, {0, 1, 2, 3});
  };
  const Overrides p2p{"collectives.p2p_level=sys"};
  CHECK(all_to_all(split_chips(p2p)) > 1.2 * all_to_all(four_switches(p2p)));
  CHECK(all_to_all(split_chips()) == within(1e-6, all_to_all(four_switches({}))));
}

TEST_CASE("the halves of a chip share its lanes and its model, and are written back") {
  const auto error_with = [](const std::string& change) {
    return error_of([&] { return split_chips({change}); });
  };
  CHECK_CONTAINS(error_with("switch.model.lanes=80"), "need 96 lanes");
  CHECK_CONTAINS(error_with("switch.sw1.model=pm50100"), "the same model");
  CHECK_CONTAINS(error_with("switch.sw1.same_chip_as=sw1"), "listed before");
  CHECK_CONTAINS(error_with("switch.sw1.same_chip_as=cpu0"), "listed before");
  const FabricSpec spec = split_chips({"pcie.collapse=true"});
  const FabricSpec reread = parse_fabric_spec(write_fabric_spec(spec), "copy.toml", {});
  CHECK(reread.switches == spec.switches);
  CHECK(reread.pcie == spec.pcie);
}

TEST_CASE("the collapse is a what-if that needs its trigger and the part's figure") {
  const auto result = [](Operation operation, Overrides overrides) {
    overrides.emplace_back("collectives.p2p_level=sys");
    return run(Fabric(split_chips(overrides)), operation, mib(64));
  };
  const Overrides what_if{"pcie.collapse=true"};
  const CollectiveResult healthy = result(Operation::all_to_all, {});
  CHECK(healthy.collapse_risk);
  CHECK_CONTAINS(join(healthy.warnings.messages(), "\n"), "pcie.collapse=true");

  // Each uplink carries half of what its two GPUs send.
  const CollectiveResult collapsed = result(Operation::all_to_all, what_if);
  const Rate fallen = split_chips().switches.front().part->collapsed_bandwidth;
  CHECK(in_us(collapsed.time) == within(0.05, in_us(mib(64) / fallen)));
  CHECK_FALSE(collapsed.collapse_risk);

  CHECK(result(Operation::all_gather, what_if).time == result(Operation::all_gather, {}).time);
  CHECK(
      result(Operation::all_to_all, {"pcie.collapse=true", "switch.model=pm50100"}).collapse_risk);
}

TEST_CASE("groups on different sockets stage through their own memory") {
  const Fabric fabric = preset("direct-attach-2s", {"cpu.model.memory_bandwidth=100GB/s"});
  const auto time = [&](const std::vector<GpuList>& groups) {
    return in_us(Communicator(fabric, groups, {}).run(Operation::all_reduce, mib(64)).time);
  };
  CHECK(time({{4, 5, 6, 7}}) == within(1e-6, time({{0, 1, 2, 3}})));
  CHECK(time({{0, 1, 2, 3}, {4, 5, 6, 7}}) == within(1e-3, time({{0, 1, 2, 3}})));
}

TEST_CASE("a faster core lowers the launch floor") {
  const auto floor_on = [](const std::string& cpu) {
    const Fabric fabric =
        preset("hgx-a100", {"collectives.launch=single-thread", "cpu.model=" + cpu});
    return in_us(run(fabric, Operation::all_reduce, bytes(8)).time);
  };
  CHECK(floor_on("epyc-milan") < 0.9 * floor_on("epyc-rome"));
}

TEST_CASE("a one-shot kernel that pushes saves latency, and no bytes") {
  const auto time = [](Bytes size, bool pushes) {
    const Fabric fabric = preset(
        "single-hop-320",
        {"collectives.algorithm=one-shot", fmt::format("collectives.one_shot_pushes={}", pushes)});
    return in_us(run(fabric, Operation::all_reduce, size).time);
  };
  CHECK(time(kib(1), true) < 0.7 * time(kib(1), false));
  CHECK(time(mib(64), true) == within(0.01, time(mib(64), false)));
}

TEST_CASE("a network sets the latency that the file leaves out") {
  const auto small = [](Overrides overrides) {
    overrides.emplace_back("cluster.nodes=2");
    return in_us(run(preset("hgx-h100", overrides), Operation::all_reduce, bytes(8)).time);
  };
  CHECK(small({"cluster.network=efa"}) > 1.5 * small({}));
  CHECK(small({"cluster.network=tcpx"}) > small({"cluster.network=efa"}));
  CHECK(small({"cluster.network=efa", "cluster.latency=2us"}) <
        0.8 * small({"cluster.network=efa"}));
  const FabricSpec spec = preset("hgx-h100", {"cluster.nodes=4", "cluster.network=efa",
                                              "cluster.latency=2us", "cluster.leaf_nodes=2"})
                              .spec();
  CHECK(parse_fabric_spec(write_fabric_spec(spec), "copy.toml", {}).cluster == spec.cluster);
}

TEST_CASE("an oversubscribed spine slows only the traffic between leaves") {
  const auto all_to_all = [](int leaf_nodes, int ratio) {
    return bus_bandwidth(
        preset("hgx-h100", {"cluster.nodes=4", fmt::format("cluster.leaf_nodes={}", leaf_nodes),
                            fmt::format("cluster.oversubscription={}", ratio)}),
        Operation::all_to_all);
  };
  CHECK(all_to_all(4, 8) == within(1e-6, all_to_all(1, 1)));
  // With two servers on a leaf, two of each one's three peers are beyond the spine.
  CHECK(all_to_all(2, 8) == within(0.05, 1.5 * all_to_all(1, 8)));
}

}  // namespace
}  // namespace fabricast::testing
