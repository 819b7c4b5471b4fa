#include <algorithm>

#include "calibrate/logs/log.hpp"
#include "calibrate/logs/probe_machine.hpp"
#include "tests/calibrate/simulated_device.hpp"
#include "tests/support/checks.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

// Format 1 as first released, with invented figures. It must stay readable, so never edit it.
const std::string first_format =
    R"({"format": 1, "tool": "fabricast-probe", "quick": true, "complete": true,
 "machine": {"simulated": true, "driver": "", "cuda_driver": 13000, "cuda_runtime": 13000, "nccl": 22809,
  "environment": {"NCCL_P2P_LEVEL": "SYS"},
  "cpu": {"vendor": "AuthenticAMD", "name": "AMD EPYC 9554", "family": 25, "model": 17, "virtual_machine": false},
  "numa_nodes": [{"id": 0, "socket": 0}],
  "gpus": [
   {"name": "NVIDIA A40", "compute_capability": 86, "memory_bytes": 47000000000, "numa_node": 0, "iommu": "", "peers": [1], "path": [
    {"bus_id": "0000:00:01.0", "vendor": 1, "device": 1, "generation": 4, "lanes": 8, "capable_generation": 4, "capable_lanes": 16, "acs": true},
    {"bus_id": "0000:01:00.0", "vendor": 1, "device": 1, "generation": 4, "lanes": 8, "capable_generation": 5, "capable_lanes": 16, "acs": null}]},
   {"name": "NVIDIA A40", "compute_capability": 86, "memory_bytes": 47000000000, "numa_node": 0, "iommu": "", "peers": [0], "path": []}]},
 "nccl": {"transports": ["P2P"], "topology_xml": ""},
 "results": [
  {"series": "memory", "test": "local_copy", "gpu": 1, "bytes": 1000000, "time_us": 4, "spread": 0, "rounds": 3, "verified": true},
  {"series": "gemm", "test": "gemm", "gpu": 0, "m": 1, "n": 2, "k": 3, "time_us": 5, "spread": 0, "rounds": 3, "verified": null},
  {"series": "to_host_engine", "test": "copy", "by_kernel": false, "p2p": true, "rounds": 3, "verified": false,
   "flows": [{"src": 0, "dst": -1, "host_near": 1, "bytes": 1000000, "time_us": 100, "spread": 0}]},
  {"series": "peer_latency", "test": "copy_latency", "src": 0, "dst": 1, "p2p": true, "time_us": 2, "spread": 0, "rounds": 3, "verified": true},
  {"series": "host_read_latency", "test": "read_latency", "src": -1, "dst": 1, "time_us": 1, "spread": 0, "rounds": 3, "verified": null},
  {"series": "all_reduce_tree_ll", "test": "collective", "op": "all_reduce", "ranks": 2, "launch": "thread", "bytes": 1024,
   "time_us": 9, "spread": 0, "rounds": 3, "verified": true, "environment": {"NCCL_ALGO": "tree", "NCCL_PROTO": "ll"}},
  {"series": "all_to_all", "test": "failure", "cause": "hung"}]})";

std::string changed(const std::string& from, const std::string& to) {
  std::string text = first_format;
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("the probe's first format is read") {
  const Log log = read_log(first_format, "probe.json");
  CHECK(log.kind == LogKind::probe);
  CHECK(log.simulated);
  CHECK(in_gb_s(log.memory.at(0).rate) == within(1e-9, 500));
  CHECK(log.gemms.at(0).k == 3);
  CHECK(log.copies.at(0).corrupt);
  CHECK(log.copies[0].flows.at(0).host_near == 1);
  CHECK(in_gb_s(*log.copies[0].flows[0].rate) == within(1e-9, 10));
  CHECK(log.latencies.at(1).src == host_end);
  CHECK(log.runs.at(0).settings.algorithm == Algorithm::tree);
  CHECK(log.runs[0].settings.p2p_level == P2pLevel::sys);
  CHECK(log.failures == std::vector<std::string>{"all_to_all: hung"});
  REQUIRE(log.links.size() == 1);
  CHECK(log.links[0].lanes == 8);
  CHECK(log.links[0].capable_generation == 4);
  CHECK_FALSE(log.links[0].acs.has_value());
}

TEST_CASE(
    "probe output that is newer or damaged is refused, and a new kind of test is passed over") {
  const auto error = [](const std::string& from, const std::string& to) {
    return error_of([&] { return read_log(changed(from, to), "probe.json"); });
  };
  CHECK_CONTAINS(error(R"("format": 1)", R"("format": 2)"), "use a newer fabricast");
  CHECK_CONTAINS(error(R"("gpu": 1)", R"("gpu": 2)"), "results[0].gpu");
  CHECK_CONTAINS(error(R"("time_us": 100)", R"("time_us": 0)"), "time_us");
  CHECK(error("local_copy", "invented_later") == "no error");
}

TEST_CASE("a probed machine takes its NVLinks from NCCL's dump and its parts from the driver") {
  const auto gpu = [](int dev) {
    const std::string index = std::to_string(dev);
    return "<pci busid='0000:0" + index +
           ":00.0' class='0x030200' link_speed='16 GT/s' link_width='16'><gpu dev='" + index +
           "' sm='86'><nvlink target='0000:0" + std::to_string(1 - dev) +
           ":00.0' count='4' tclass='0x030200'/></gpu></pci>";
  };
  const std::string xml =
      "<system version='1'><cpu numaid='0'>" + gpu(0) + gpu(1) + "</cpu></system>";
  const auto machine =
      machine_of_probe(changed(R"("topology_xml": ")", R"("topology_xml": ")" + xml), "probe.json");
  REQUIRE(machine.has_value());
  CHECK_CONTAINS(machine->warnings.messages().back(), "0000:01:00.0 ran at Gen4 x8");
  const FabricSpec spec = fabric_of_machine(*machine, {}, "probe.json").spec;
  CHECK(spec.gpu.id == "a40");
  CHECK(spec.cpus.at(0).part.id == "epyc-genoa");
  CHECK(spec.nvlink.edges == std::vector<NvlinkEdge>{{0, 1, 4}});
  CHECK(spec.collectives.version == Version{2, 28, 9});
  CHECK_FALSE(machine_of_probe("<system/>", "a.xml").has_value());
}

TEST_CASE("a simulated probe exposes shared uplinks, and imports as the tree it ran on") {
  const Fabric fabric(load_fabric_spec({.fabric = "dual-switch-144"}));
  const std::string output = testing::simulated_probe_output(fabric, {.noise = 0});
  const Log log = read_log(output, "probe.json");
  const auto rate_in = [&](const std::string& name) {
    const auto test = std::find_if(log.copies.begin(), log.copies.end(),
                                   [&](const CopyTest& each) { return each.name == name; });
    REQUIRE(test != log.copies.end());
    return *test->flows.at(0).rate;
  };
  CHECK(rate_in("peer_engine") / fabric.route(0, 1).bandwidth == within(0.01, 1));
  CHECK(rate_in("all_to_host_engine") / rate_in("to_host_engine") == within(0.02, 0.25));
  CHECK(log.links.size() == 10);
  CHECK(log.links[0].gpus == GpuList{0, 1, 2, 3});
  CHECK_CONTAINS(log.warnings.messages().at(0), "simulated device");

  const FabricSpec spec = fabric_of_machine(*machine_of_probe(output, "probe.json"),
                                            {.cpu = "epyc-turin"}, "probe.json")
                              .spec;
  CHECK(spec.gpu.id == fabric.spec().gpu.id);
  CHECK(spec.cpus.size() == 2);
  REQUIRE(spec.switches.size() == 2);
  CHECK(spec.switches[1].gpus == GpuList{4, 5, 6, 7});
  CHECK(spec.pcie.p2p);
}

}  // namespace
}  // namespace fabricast
