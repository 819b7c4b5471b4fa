#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/probe_machine.hpp"
#include "calibrate/logs/probe_output/report.hpp"
#include "calibrate/logs/readers.hpp"
#include "topologies/import/dumps.hpp"

namespace fabricast {
namespace {

int id_or_unknown(const Value& id) { return id.as_number() < 0 ? -1 : id.as_count(0, 1 << 20); }

DetectedMachine tree_from_sysfs(const std::vector<Value>& gpus) {
  DetectedMachine machine;
  std::map<std::string, int> switch_at;
  for (const Value& entry : gpus) {
    DetectedGpu& gpu = machine.gpus.emplace_back();
    gpu.slot.numa_node = id_or_unknown(entry.at("numa_node"));
    for (const ProbedHop& hop : hops_to(entry)) {
      gpu.slot.generation = hop.link.capable_generation;
      gpu.slot.lanes = hop.link.capable_lanes;
      if (hop.link.to_gpu) {
        gpu.pci_vendor = hop.pci_vendor;
        gpu.pci_device = hop.pci_device;
        continue;
      }
      const auto [at, is_new] =
          switch_at.emplace(hop.link.bus_id, static_cast<int>(machine.switches.size()));
      if (is_new) {
        machine.switches.push_back({gpu.slot, hop.pci_vendor, hop.pci_device});
      }
      gpu.slot.parent = at->second;
    }
  }
  if (gpus.size() > 1) {
    machine.guesses.emplace_back(
        "The probe got no topology from NCCL, so NVLinks are unknown and none are assumed.");
  }
  return machine;
}

/// NCCL's dump comes first, since it alone shows NVLinks and network adapters.
DetectedMachine tree_of(const Value& report) {
  const std::vector<Value>& gpus = report.at("machine").at("gpus").items();
  const Value& dump = report.at("nccl").at("topology_xml");
  if (!dump.as_text().empty()) {
    DetectedMachine machine = read_nccl_topology(dump.as_text(), dump.place());
    if (machine.gpus.size() == gpus.size()) {
      return machine;
    }
  }
  return tree_from_sysfs(gpus);
}

void read_links(const Value& gpu, DetectedMachine& machine) {
  for (const ProbedHop& hop : hops_to(gpu)) {
    const ObservedLink& link = hop.link;
    if (link.acs) {
      machine.acs = machine.acs.value_or(false) || *link.acs;
    }
    if (link.lanes > 0 && link.generation > 0 &&
        (link.lanes < link.capable_lanes || link.generation < link.capable_generation)) {
      machine.warnings.add(fmt::format(
          "the link above {} ran at Gen{} x{}; the fabric has the Gen{} x{} that it is capable of",
          link.bus_id, link.generation, link.lanes, link.capable_generation, link.capable_lanes));
    }
  }
}

/// True if any pair that NVLink does not join has peer access. Empty without such a pair.
std::optional<bool> pcie_peer_access(const DetectedMachine& machine,
                                     const std::vector<std::vector<bool>>& access) {
  const auto on_nvswitch = [&](std::size_t gpu) { return machine.gpus[gpu].nvswitch_links > 0; };
  std::optional<bool> any;
  for (std::size_t a = 0; a < access.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const bool linked =
          std::any_of(machine.nvlinks.begin(), machine.nvlinks.end(), [&](const NvlinkEdge& edge) {
            return std::cmp_equal(std::max(edge.a, edge.b), a) &&
                   std::cmp_equal(std::min(edge.a, edge.b), b);
          });
      if (!linked && !(on_nvswitch(a) && on_nvswitch(b))) {
        any = any.value_or(false) || access[a][b];
      }
    }
  }
  return any;
}

void read_host(const Value& report, DetectedMachine& machine) {
  const Value& probed = report.at("machine");
  const Value& cpu = probed.at("cpu");
  if (!cpu.at("vendor").as_text().empty()) {
    machine.cpu = {.vendor = cpu.at("vendor").as_text(),
                   .family = cpu.at("family").as_count(0, 1 << 16),
                   .model = cpu.at("model").as_count(0, 1 << 16),
                   .name = cpu.at("name").as_text()};
  }
  machine.numa_nodes.clear();
  for (const Value& node : probed.at("numa_nodes").items()) {
    machine.numa_nodes.push_back({id_or_unknown(node.at("id")), id_or_unknown(node.at("socket"))});
  }
  CollectiveRun run{.environment = probed_variables(report)};
  apply_environment(run);
  machine.collectives = run.settings;
  machine.collectives.version = nccl_version_from_code(probed.at("nccl").as_count(0, 999'999));
}

}  // namespace

std::optional<DetectedMachine> machine_of_probe(std::string_view text, const std::string& file) {
  if (!is_probe_output(text)) {
    return std::nullopt;
  }
  const Value report = parse_probe_report(text, file);
  const Value& probed = report.at("machine");
  DetectedMachine machine = tree_of(report);
  machine.warnings.add(probed_machine_warnings(probed, file));
  read_host(report, machine);
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    const Value& gpu = probed.at("gpus").items()[i];
    machine.gpus[i].name = gpu.at("name").as_text();
    machine.gpus[i].compute_capability = gpu.at("compute_capability").as_count(0, 1000);
    machine.gpus[i].memory = gpu.at("memory_bytes").as_bytes();
    read_links(gpu, machine);
  }
  machine.pcie_p2p = pcie_peer_access(machine, probed_peer_access(probed));
  return machine;
}

}  // namespace fabricast
