// The plans and choices expected here are those of NCCL's own search and tuning code.
#include <fmt/core.h>

#include "collectives/choice/ring_search.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"
#include "topologies/analysis/summary.hpp"

namespace fabricast::testing {
namespace {

std::string plan_of(const Fabric& fabric, const GpuList& gpus = {}) {
  const Communicator communicator = communicator_of(fabric, gpus);
  const RingSet& rings = communicator.rings();
  return fmt::format("rings of {:g}, chains of {:g}, {} channels", in_gb_s(rings.rate),
                     in_gb_s(rings.chains.rate), rings.channels);
}

std::string two_switches(const std::string& cpu, const std::string& version,
                         const std::string& gpu = "rtx-pro-6000-server") {
  return plan_of(preset("dual-switch-144",
                        {"cpu.model=" + cpu, "collectives.version=" + version, "gpu=" + gpu}));
}

std::string method_for(const Fabric& fabric, Operation operation, Bytes size,
                       const GpuList& gpus = {}) {
  const CollectiveResult result = run(fabric, operation, size, gpus);
  return algorithm_names(result.algorithm) + " " + protocol_names(result.protocol);
}

double all_reduce_us(const Fabric& fabric) {
  return in_us(run(fabric, Operation::all_reduce, mib(64)).time);
}

bool crosses(const Fabric& fabric, const Route& route, const std::string& resource) {
  return std::ranges::any_of(route.usage, [&](const Usage& use) {
    return fabric.resources()[use.resource].name == resource;
  });
}

}  // namespace

TEST_CASE("the planning rate between sockets follows the CPU and the version") {
  CHECK(two_switches("epyc-turin", "2.30.7") == "rings of 0.1, chains of 0.1, 2 channels");
  CHECK(two_switches("epyc-genoa", "2.31") == "rings of 24, chains of 24, 2 channels");
  CHECK(two_switches("xeon-granite-rapids", "2.30.7") == "rings of 20, chains of 20, 2 channels");
  CHECK(two_switches("xeon-granite-rapids", "2.32").ends_with("4 channels"));
  CHECK(two_switches("xeon-granite-rapids", "2.25") == "rings of 0.1, chains of 0.1, 2 channels");
}

TEST_CASE("rings without as many chains are dropped") {
  CHECK(two_switches("epyc-turin", "2.31") == "rings of 15, chains of 0.1, 2 channels");
  CHECK(two_switches("epyc-turin", "2.31", "h100-pcie") == "rings of 15, chains of 15, 4 channels");
}

TEST_CASE("Intel's root complex is charged inside a socket, and not across two") {
  const Fabric xeon = preset("direct-attach-2s", {"gpu=l40s", "cpu.model=xeon-emerald-rapids"});
  CHECK(plan_of(xeon, {0, 1, 2, 3}) == "rings of 20, chains of 20, 2 channels");
  CHECK(communicator_of(xeon, {0, 4}).rings().channels == 4);
}

TEST_CASE("a version outside the modelled ones gets a warning") {
  const auto warnings_for = [](const std::string& version) {
    const Fabric fabric = preset("hgx-h100", {"collectives.version=" + version});
    return run(fabric, Operation::all_reduce, kib(1)).warnings.messages();
  };
  CHECK(warnings_for("2.32.6").empty());
  CHECK_CONTAINS(warnings_for("2.33").at(0), "2.33 is beyond NCCL 2.32");
  CHECK_CONTAINS(warnings_for("0.11.2").at(0), "before NCCL 2.18");
}

TEST_CASE("NCCL uses a link between switches only if it is declared") {
  const auto linked = [](const std::string& keys, const std::string& level = "default") {
    return preset("dual-switch-144", {R"(link=[{between=["sw0","sw1"])" + keys + "}]",
                                      "collectives.p2p_level=" + level});
  };
  const double unlinked = all_reduce_us(preset("dual-switch-144"));
  CHECK(plan_of(linked(",lanes=4")) == "rings of 24, chains of 24, 4 channels");
  CHECK(all_reduce_us(linked("")) < 0.5 * unlinked);
  CHECK(all_reduce_us(linked(",declared=false")) == within(1e-9, unlinked));
  const Fabric forced = linked(",declared=false", "sys");
  CHECK(crosses(forced, communicator_of(forced).group().route(0, 4), "sw0->sw1"));
  CHECK_CONTAINS(summarise(forced.spec()).warnings.messages().at(0), "<pcilink");
  CHECK_CONTAINS(error_of([] {
                   return preset("dual-switch-144",
                                 {R"(link=[{between=["sw0","cpu0"],declared=false}])"});
                 }),
                 "between switches");
}

TEST_CASE("NICs join the sockets of one server if they beat the planned socket link") {
  const auto hosts = [](Overrides overrides) {
    overrides.emplace_back("cluster.nics=2");
    return communicator_of(preset("dual-switch-144", overrides)).group().hosts().size();
  };
  CHECK(hosts({}) == 2);
  CHECK(hosts({"cluster.nic_bandwidth=200Gb/s"}) == 2);
  CHECK(hosts({"cluster.nic_bandwidth=200Gb/s", "collectives.version=2.31"}) == 1);
  CHECK(hosts({"collectives.p2p_level=sys"}) == 2);
  CHECK(hosts({"collectives.nics_in_server=false"}) == 1);
  CHECK(hosts({"switch.sw1.parent=cpu0"}) == 1);
  CHECK(hosts({"cluster.nodes=2"}) == 4);

  const Fabric two_halves = preset("dual-switch-144", {"cluster.nics=2", "cluster.nodes=2"});
  const Duration apart =
      run(two_halves, Operation::all_reduce, mib(64), {0, 1, 2, 3, 8, 9, 10, 11}).time;
  CHECK(all_reduce_us(preset("dual-switch-144", {"cluster.nics=2"})) == within(1e-6, in_us(apart)));
}

TEST_CASE("NICs that find too few lanes load with a warning") {
  const auto warnings_for = [](const std::string& nics) {
    return preset("single-switch-144", {"cluster.nics=" + nics}).spec().warnings.messages();
  };
  CHECK(warnings_for("0").empty());
  CHECK_CONTAINS(warnings_for("1").at(0), "0 spare lanes");
}

TEST_CASE("GPUDirect reaches only a NIC under the GPU's own switches") {
  const auto transport = [](const char* name, Overrides overrides) {
    overrides.emplace_back("cluster.nodes=2");
    return communicator_of(preset(name, overrides)).group().route(0, 8).transport;
  };
  CHECK(transport("dual-switch-144", {}) == Transport::p2p);
  CHECK(transport("direct-attach-2s", {}) == Transport::host);
  CHECK(transport("direct-attach-2s", {"collectives.gdr_level=phb"}) == Transport::p2p);
  CHECK(method_for(preset("hgx-h100", {"cluster.nodes=2"}), Operation::all_gather, mib(16)) ==
        "ring ll128");
  CHECK(method_for(preset("hgx-h100", {"cluster.nodes=2", "cluster.gpudirect=false"}),
                   Operation::all_gather, mib(16)) != "ring ll128");
}

TEST_CASE("PXN keeps a message on the receiver's rail") {
  const Fabric rails = preset("hgx-h100", {"cluster.nodes=2"});
  const Route relayed = communicator_of(rails).group().route(0, 13);
  CHECK(crosses(rails, relayed, "node0/gpu0->nvswitch"));
  CHECK(crosses(rails, relayed, "node0/nic5->network"));
  const Fabric direct = preset("hgx-h100", {"cluster.nodes=2", "collectives.pxn=false"});
  CHECK(crosses(direct, communicator_of(direct).group().route(0, 13), "node0/nic0->network"));
}

TEST_CASE("across servers, an all-reduce changes method where NCCL's does") {
  const auto at = [](const char* name, const char* nodes, Bytes size) {
    return method_for(preset(name, {nodes, "collectives.version=2.30.7"}), Operation::all_reduce,
                      size);
  };
  CHECK(at("hgx-h100", "cluster.nodes=2", kib(128)) == "tree ll");
  CHECK(at("hgx-h100", "cluster.nodes=2", kib(256)) == "tree ll128");
  CHECK(at("hgx-h100", "cluster.nodes=2", mib(1)) == "tree ll128");
  CHECK(at("hgx-h100", "cluster.nodes=2", mib(2)) == "nvls simple");
  for (const char* name : {"hgx-h100", "hgx-b200"}) {
    CHECK(at(name, "cluster.nodes=16", kib(256)) == "tree ll128");
    CHECK(at(name, "cluster.nodes=16", mib(8)) == "tree ll128");
    CHECK(at(name, "cluster.nodes=16", mib(16)) == "nvls simple");
  }
  const Fabric fast = preset("hgx-b200", {"cluster.nodes=2", "cluster.nic_bandwidth=800Gb/s",
                                          "gpu.pcie_generation=6", "switch.model=pcie6-switch"});
  CHECK(communicator_of(fast).rings().channels == 32);
}

TEST_CASE("one GPU in each server gathers middling sizes by PAT") {
  const Fabric fabric = preset("hgx-h100", {"cluster.nodes=16"});
  GpuList firsts;
  for (int server = 0; server < 16; ++server) {
    firsts.push_back(8 * server);
  }
  CHECK(method_for(fabric, Operation::all_gather, kib(1), firsts) == "pat simple");
  CHECK(method_for(fabric, Operation::all_gather, mib(8), firsts) == "pat simple");
  CHECK(method_for(fabric, Operation::all_gather, mib(16), firsts) != "pat simple");
  CHECK(method_for(fabric, Operation::all_gather, kib(1)) == "ring ll");
}

TEST_CASE("a broadcast on identical rings leaves LL near 300 KB") {
  CHECK(method_for(preset("single-hop-320"), Operation::broadcast, kib(256)) == "ring ll");
  CHECK(method_for(preset("single-hop-320"), Operation::broadcast, kib(512)) == "ring simple");
}

TEST_CASE("the library's own choice is not refused for the number of GPUs") {
  const Fabric fabric = preset("hgx-h100", {"cluster.nodes=257"});
  CHECK(run(fabric, Operation::all_reduce, mib(64)).algorithm == Algorithm::nvls);
}

}  // namespace fabricast::testing
