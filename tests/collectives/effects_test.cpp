#include "collectives/alternatives.hpp"
#include "collectives/choice/ring_search.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

Fabric two_switches_on_one_socket(Overrides overrides) {
  overrides.insert(overrides.end(), {"switch.sw1.parent=cpu0", "collectives.p2p_level=sys"});
  return preset("dual-switch-144", overrides);
}

Transport across_sockets(const Overrides& overrides, const GpuList& gpus = {0, 4, 5}) {
  return communicator_of(preset("dual-switch-144", overrides), gpus).group().transport(0, 1);
}

std::string method_for(const Fabric& fabric, Bytes size, const GpuList& gpus = {}) {
  const CollectiveResult result = run(fabric, Operation::all_reduce, size, gpus);
  return algorithm_names(result.algorithm) + " " + protocol_names(result.protocol);
}

}  // namespace

TEST_CASE("a ring crosses a shared uplink at full rate, and all-to-all does not") {
  const Fabric shared = two_switches_on_one_socket({});
  const Fabric single = preset("single-switch-144");
  CHECK(bus_bandwidth(shared, Operation::all_reduce) >
        0.85 * bus_bandwidth(single, Operation::all_reduce));
  // 16 of the 56 flows leave each switch, against 7 on a GPU's port.
  CHECK(bus_bandwidth(shared, Operation::all_to_all) <
        bus_bandwidth(single, Operation::all_to_all) * 7.5 / 16);
  CHECK_CONTAINS(to_text(run(shared, Operation::all_to_all, gib(1)).bottleneck), "cpu0");
}

TEST_CASE("host staging divides an uplink among its GPUs") {
  const Fabric staged = preset("single-switch-144", {"pcie.p2p=false"});
  const double uplink = in_gb_s(staged.route_to_host(0, 0).bandwidth);
  for (const int gpus : {2, 4, 8}) {
    const double each = bus_bandwidth(staged, Operation::all_reduce, first_gpus(gpus));
    CHECK(each <= uplink / gpus);
    CHECK(each > 0.4 * uplink / gpus);
  }
  CHECK(to_text(run(staged, Operation::all_reduce, gib(1)).bottleneck) == "sw0->cpu0");
}

TEST_CASE("ACS sends a switch's own traffic through its uplink") {
  const Fabric redirected = preset("single-switch-144", {"pcie.acs=true"});
  CHECK(bus_bandwidth(redirected, Operation::all_reduce) <
        bus_bandwidth(preset("single-switch-144"), Operation::all_reduce) / 7);
  CHECK(to_text(run(redirected, Operation::all_reduce, gib(1)).bottleneck) == "sw0->cpu0");
}

TEST_CASE("a GPU outside a bridged pair drops the group to PCIe speed") {
  const Fabric pairs = preset("nvlink-pairs");
  const double pcie = in_gb_s(pairs.route_to_host(0, 0).bandwidth);
  CHECK(bus_bandwidth(pairs, Operation::all_reduce, {0, 1}) > 2 * pcie);
  // The third GPU takes the result in once, and three ranks' bus bandwidth is 4/3 of that rate.
  CHECK(bus_bandwidth(pairs, Operation::all_reduce, {0, 1, 2}) < pcie * 4 / 3);
}

TEST_CASE("NVLS passes the ring's bus bandwidth without any link passing its rate") {
  const Fabric nvls = preset("hgx-h100", {"collectives.algorithm=nvls"});
  const Fabric ring = preset("hgx-h100", {"collectives.algorithm=ring"});
  CHECK(bus_bandwidth(nvls, Operation::all_reduce) >
        1.15 * bus_bandwidth(ring, Operation::all_reduce));
  const CollectiveResult result = run(nvls, Operation::all_reduce, gib(1));
  CHECK(result.load.front().weight >= 9.0 / 8);
  CHECK(wire_time(nvls, result, gib(1)) < result.time);
}

TEST_CASE("NVLS between two servers sends each byte over the network once, and a ring twice") {
  const Fabric two = preset("hgx-h100", {"cluster.nodes=2"});
  const CollectiveResult result = run(two, Operation::all_reduce, gib(1));
  CHECK(result.algorithm == Algorithm::nvls);
  CHECK(wire_time(two, result, gib(1)) < result.time);
  const double adapters = in_gb_s(two.spec().cluster.nic_bandwidth) * two.spec().cluster.nics;
  CHECK(bus_bandwidth(two, Operation::all_reduce) > adapters);
  const Fabric ring = preset("hgx-h100", {"cluster.nodes=2", "collectives.algorithm=ring"});
  CHECK(bus_bandwidth(ring, Operation::all_reduce) < adapters);
  // Unequal servers have no owners in common.
  CHECK(run(two, Operation::all_reduce, gib(1), first_gpus(12)).algorithm != Algorithm::nvls);
}

TEST_CASE("in-switch reduction needs a switch that declares it, and is called a what-if") {
  const Overrides forced{"collectives.algorithm=in-switch"};
  const CollectiveResult result =
      run(preset("single-hop-320", forced), Operation::all_reduce, gib(1));
  CHECK(result.time < run(preset("single-hop-320"), Operation::all_reduce, gib(1)).time * 0.8);
  CHECK_CONTAINS(result.warnings.messages().front(), "what-if");
  const auto refusal = [&](const char* name) {
    return error_of([&] { return run(preset(name, forced), Operation::all_reduce, gib(1)); });
  };
  CHECK_CONTAINS(refusal("single-switch-144"), "declares no reduction");
  CHECK_CONTAINS(refusal("dual-switch-144"), "on one switch");
  CHECK_CONTAINS(refusal("hgx-a100"), "Hopper");
}

TEST_CASE("groups that share an uplink slow each other down") {
  const Fabric fabric = two_switches_on_one_socket({});
  const auto time = [&](const std::vector<GpuList>& groups) {
    return in_us(Communicator(fabric, groups, fabric.spec().collectives)
                     .run(Operation::all_reduce, gib(1))
                     .time);
  };
  CHECK(time({{0, 4}, {1, 5}}) > 1.7 * time({{0, 4}}));
  CHECK(time({{0, 1}, {2, 3}}) == within(1e-6, time({{0, 1}})));
}

TEST_CASE("groups that stage side by side share one socket's memory") {
  const Fabric fabric =
      preset("direct-attach-2s", {"pcie.p2p=false", "cpu.model=xeon-sapphire-rapids"});
  const Communicator pairs(fabric, {{0, 1}, {2, 3}, {4, 5}, {6, 7}}, {});
  CHECK(to_text(pairs.run(Operation::all_reduce, mib(64)).bottleneck) == "cpu0 memory");
}

TEST_CASE("the transport follows vendor, version, group size and level") {
  CHECK(across_sockets({}) == Transport::host);
  CHECK(across_sockets({}, {0, 4}) == Transport::p2p);
  CHECK(across_sockets({"collectives.version=2.22.3"}) == Transport::p2p);
  CHECK(across_sockets({"cpu.model=xeon-emerald-rapids"}, {0, 4}) == Transport::host);
  CHECK(across_sockets({"collectives.p2p_level=phb"}) == Transport::host);
  CHECK(across_sockets({"collectives.p2p_level=sys"}) == Transport::p2p);
  CHECK(across_sockets({"collectives.p2p_level=sys", "pcie.p2p=false"}) == Transport::host);
  CHECK(across_sockets({}, {0, 1, 4}) == Transport::p2p);
}

TEST_CASE("the search finds the rings and channels that NCCL does") {
  const auto channels = [](const char* name) {
    return communicator_of(preset(name)).rings().channels;
  };
  CHECK(channels("dgx1-v100") == 12);
  CHECK(channels("hgx-a100") == 24);
  CHECK(channels("hgx-h100") == 24);
  CHECK(channels("hgx-b200") == 32);
  CHECK(channels("single-hop-320") == 4);
  CHECK(communicator_of(preset("dgx1-v100")).rings().farthest == PathClass::nvl);

  const Communicator failed = communicator_of(preset("dual-switch-144"));
  CHECK_FALSE(failed.rings().found);
  CHECK(failed.rings().channels == 2);
  CHECK(failed.run(Operation::all_reduce, kib(8)).protocol == Protocol::simple);
}

TEST_CASE("a ring crosses between two switches once each way, whatever the rank order") {
  const Communicator mixed = communicator_of(two_switches_on_one_socket({}), {0, 4, 1, 5, 2, 6, 3});
  const std::vector<int>& order = mixed.rings().orders.front();
  int crossings = 0;
  for (std::size_t position = 0; position < order.size(); ++position) {
    const PathClass path =
        mixed.group().path(order[position], order[(position + 1) % order.size()]);
    crossings += path == PathClass::pix ? 0 : 1;
  }
  CHECK(crossings == 2);
}

TEST_CASE("libraries choose as they are known to") {
  const Fabric nccl = preset("hgx-h200");
  CHECK(method_for(nccl, mib(1)) == "ring ll");
  CHECK(method_for(nccl, mib(2)) == "nvls simple");
  CHECK(method_for(nccl, gib(1), {0, 1, 2, 3}) == "ring simple");
  const Overrides vllm{"collectives.library=vllm"};
  CHECK(method_for(preset("hgx-h200", vllm), kib(128)) == "one-shot simple");
  CHECK(method_for(preset("hgx-h200", vllm), kib(256)) == "two-shot simple");
  CHECK(method_for(preset("hgx-h200", vllm), mib(8)) == "nvls simple");
  CHECK(method_for(preset("single-hop-320", vllm), kib(16)) == "ring ll");
  CHECK(method_for(preset("single-hop-320", vllm), kib(16), {0, 1}) == "one-shot simple");
  CHECK(method_for(preset("single-hop-320", {"collectives.library=trtllm"}), kib(16), {0, 1}) ==
        "ring ll");
}

TEST_CASE("one thread launching for all GPUs sets a floor") {
  const Fabric fabric = preset("hgx-h100", {"collectives.launch=single-thread"});
  const CollectiveResult result = run(fabric, Operation::all_reduce, bytes(8));
  CHECK(to_text(result.bottleneck) == "launch");
  CHECK(result.time > run(preset("hgx-h100"), Operation::all_reduce, bytes(8)).time);
}

TEST_CASE("rings enter and leave a server by adapters of their own") {
  for (const char* name : {"dgx1-v100", "nvlink-mesh-4"}) {
    const Fabric two = preset(
        name, {"cluster.nodes=2", "collectives.algorithm=ring", "collectives.gdr_level=phb"});
    const double adapters = in_gb_s(two.spec().cluster.nic_bandwidth) * two.spec().cluster.nics;
    CHECK(bus_bandwidth(two, Operation::all_reduce) > 0.8 * adapters);
  }
}

TEST_CASE("an adapter faster than its PCIe link does no harm") {
  const auto at = [](const std::string& rate) {
    return bus_bandwidth(preset("hgx-a100", {"cluster.nodes=2", "cluster.nic_bandwidth=" + rate}),
                         Operation::all_reduce);
  };
  CHECK(at("800 Gb/s") >= at("200 Gb/s"));
}

TEST_CASE("a cluster runs at its adapters' rate, with trees for small messages") {
  const Fabric two = preset("hgx-a100", {"cluster.nodes=2", "collectives.algorithm=ring"});
  const double adapters = in_gb_s(two.spec().cluster.nic_bandwidth) * two.spec().cluster.nics;
  CHECK(bus_bandwidth(two, Operation::all_reduce) == within(0.15, 0.9 * adapters));
  const Fabric narrow = preset(
      "hgx-a100", {"cluster.nodes=2", "collectives.algorithm=ring", "cluster.oversubscription=4"});
  CHECK(bus_bandwidth(narrow, Operation::all_reduce) < adapters / 4);
  CHECK(method_for(preset("hgx-a100", {"cluster.nodes=8"}), kib(4)) == "tree ll");
}

TEST_CASE("a second PCIe server adds no bandwidth that the first one's sockets lack") {
  const Fabric two = preset("dual-switch-144", {"cluster.nodes=2"});
  CHECK(communicator_of(two).rings().orders.size() == 2);
  CHECK(bus_bandwidth(two, Operation::all_reduce) < in_gb_s(two.peer_route(0, 1).bandwidth));
}

TEST_CASE("wires alone are never slower than the library") {
  for (const char* name : {"dual-switch-144", "dgx1-v100", "hgx-h100"}) {
    CHECK(bus_bandwidth(preset(name, {"collectives.library=ideal"}), Operation::all_reduce) >
          bus_bandwidth(preset(name), Operation::all_reduce));
  }
}

TEST_CASE("a free setting is recommended, with the collapse warning where it applies") {
  const auto best_advice = [](const Fabric& fabric, Operation operation) {
    const Communicator stock = communicator_of(fabric);
    return faster_free_settings(stock, operation, gib(1), stock.run(operation, gib(1)).time);
  };
  const std::vector<Alternative> advice =
      best_advice(preset("dual-switch-144"), Operation::all_reduce);
  REQUIRE_FALSE(advice.empty());
  CHECK(advice.front().change == "NCCL_P2P_LEVEL=SYS");
  CHECK_FALSE(advice.front().result.collapse_risk);
  CHECK(best_advice(preset("single-hop-320"), Operation::all_reduce).empty());

  const Overrides four_switches{"nvlink.kind=none", "cluster.nics=0", "collectives.p2p_level=sys"};
  CHECK(run(preset("dgx1-v100", four_switches), Operation::all_to_all, mib(1)).collapse_risk);
  CHECK_FALSE(run(preset("dgx1-v100", four_switches), Operation::all_gather, mib(1)).collapse_risk);
}

}  // namespace fabricast::testing
