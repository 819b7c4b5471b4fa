#include "topologies/import/machine.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "topologies/import/identify.hpp"
#include "topologies/import/pcie_tree.hpp"
#include "topologies/spec/wiring.hpp"

namespace fabricast {
namespace {

constexpr int most_nvlinks_on_a_gpu = 18;

/// SXM and OAM modules come only on boards that wire their NVLinks.
NvlinkSpec usual_board(ImportedFabric& fabric) {
  const GpuPart& gpu = fabric.spec.gpu;
  const int count = fabric.spec.gpu_count;
  const bool module = contains(gpu.name, "SXM") || gpu.nvlink_generation >= 5 ||
                      gpu.id.starts_with("h20-") || gpu.id == "h20" ||
                      (gpu.vendor == GpuVendor::amd && gpu.nvlinks > 0);
  if (!module || (count != 4 && count != 8)) {
    fabric.guesses.emplace_back("The file says nothing about NVLink, so none is written.");
    return {};
  }
  const NvlinkKind kind = gpu.nvlink_generation >= 5                   ? NvlinkKind::nvswitch
                          : count == 4 || gpu.vendor == GpuVendor::amd ? NvlinkKind::mesh
                          : gpu.nvlink_generation <= 2                 ? NvlinkKind::cube_mesh
                                                                       : NvlinkKind::nvswitch;
  fabric.warnings.add(
      fmt::format("the file says nothing about NVLink, so the usual board for {} "
                  "of {} is assumed (nvlink.kind = {})",
                  count, gpu.id, nvlink_kind_names(kind)));
  return read_nvlink(Value::table({{"kind", nvlink_kind_names(kind)}}), gpu, count);
}

/// `links` has a count for each GPU.
NvlinkSpec through_nvswitch(const std::vector<int>& links, ImportedFabric& fabric) {
  const auto fewest = std::ranges::min_element(links);
  if (const int most = std::ranges::max(links); *fewest != most) {
    fabric.warnings.add(
        fmt::format("GPU {} has {} links to NVSwitch where others have {}, so some may be down; "
                    "all get the fewest, which sets a collective's pace",
                    fewest - links.begin(), *fewest, most));
  }
  return *fewest > 0 ? NvlinkSpec{NvlinkKind::nvswitch, *fewest} : NvlinkSpec();
}

NvlinkSpec between_gpus(const std::vector<NvlinkEdge>& edges, ImportedFabric& fabric) {
  const int count = fabric.spec.gpu_count;
  const int each = edges.front().links;
  std::vector<int> used(count);
  std::vector<int> widest(count);
  for (const NvlinkEdge& edge : edges) {
    for (const int end : {edge.a, edge.b}) {
      used[end] += edge.links;
      widest[end] = std::max(widest[end], edge.links);
    }
  }
  const int most = std::ranges::max(used);
  const bool uniform = std::ranges::count(edges, each, &NvlinkEdge::links) == std::ssize(edges);
  if (uniform && most == each) {
    return {NvlinkKind::pairs, each, edges};
  }
  const bool alike = uniform && std::ssize(edges) == count * (count - 1) / 2;
  // nvidia-smi shows a GPU's one port into NVSwitch again for every peer.
  if (most > most_nvlinks_on_a_gpu || (alike && each == fabric.spec.gpu.nvlinks)) {
    fabric.guesses.push_back(
        fmt::format("NV{0} between the GPUs is taken for {0} links from each into NVSwitch.",
                    std::ranges::max(widest)));
    return through_nvswitch(widest, fabric);
  }
  if (!alike) {
    return {NvlinkKind::custom, most, edges};
  }
  fabric.guesses.push_back(
      fmt::format("{} {} links between all pairs are taken for a direct mesh, without a switch.",
                  each, gpu_link_name(fabric.spec.gpu)));
  return {NvlinkKind::mesh, most, edges};
}

void warn_of_missing_nvlinks(ImportedFabric& fabric) {
  const FabricSpec& spec = fabric.spec;
  std::vector<int> used(spec.gpu_count, spec.nvlink.edges.empty() ? spec.nvlink.links : 0);
  for (const NvlinkEdge& edge : spec.nvlink.edges) {
    used[edge.a] += edge.links;
    used[edge.b] += edge.links;
  }
  std::map<int, GpuList> short_of_links;
  // AMD wires each link to its own peer, so that a smaller group leaves some unused.
  for (int gpu = 0; gpu < spec.gpu_count && spec.gpu.vendor != GpuVendor::amd; ++gpu) {
    if (used[gpu] > 0 && used[gpu] < spec.gpu.nvlinks) {
      short_of_links[used[gpu]].push_back(gpu);
    }
  }
  for (const auto& [links, gpus] : short_of_links) {
    fabric.warnings.add(fmt::format(
        "the {} shows {} of the card's {} NVLinks on GPUs {}; the others are down, or lead to GPUs "
        "that the file omits. Check 'nvidia-smi nvlink --status', any bridge's seating, and --gpu",
        spec.nvlink.kind == NvlinkKind::pairs ? "bridge" : "file", links, spec.gpu.nvlinks,
        to_text(gpus)));
  }
}

/// Compares the GPUs' links with each other, and the uplinks of the switches on root ports.
void warn_of_narrow_links(const DetectedMachine& machine, Warnings& warnings) {
  using Links = std::vector<std::pair<std::string, DetectedSlot>>;
  Links ports;
  std::map<int, GpuList> below;
  for (int gpu = 0; gpu < std::ssize(machine.gpus); ++gpu) {
    ports.emplace_back(fmt::format("PCIe link of GPU {}", gpu), machine.gpus[gpu].slot);
    for (int chip = ports.back().second.parent; chip >= 0;
         chip = machine.switches[chip].slot.parent) {
      below[chip].push_back(gpu);
    }
  }
  std::array<Links, 3> families{ports};
  for (const auto& [chip, gpus] : below) {
    const DetectedSlot& slot = machine.switches[chip].slot;
    families[slot.parent < 0 ? 1 : 2].emplace_back(
        "uplink of the switch above GPUs " + to_text(gpus), slot);
  }
  for (const Links& siblings : families) {
    int widest = 0;
    int newest = 0;
    for (const auto& [name, slot] : siblings) {
      widest = std::max(widest, slot.lanes);
      newest = std::max(newest, slot.generation);
    }
    for (const auto& [name, slot] : siblings) {
      if (slot.lanes > 0 && slot.lanes < std::max(widest, slot.capable_lanes)) {
        warnings.add(fmt::format(
            "the {} is x{}, where {} x{}; a collective runs at the pace of its narrowest link, so "
            "check the slot, the riser and the BIOS",
            name, slot.lanes, slot.lanes < widest ? "its siblings are" : "it could be",
            slot.lanes < widest ? widest : slot.capable_lanes));
      }
      if (slot.generation > 0 && slot.generation < newest) {
        warnings.add(fmt::format(
            "the {} is Gen{}, where its siblings are Gen{}; check the slot, the riser and the BIOS",
            name, slot.generation, newest));
      }
    }
  }
}

void import_nvlink(const DetectedMachine& machine, ImportedFabric& fabric) {
  FabricSpec& spec = fabric.spec;
  if (machine.xgmi && spec.gpu.vendor != GpuVendor::amd) {
    fabric.warnings.add(
        fmt::format("the file's xGMI links are left out, since {} is not AMD's", spec.gpu.id));
    return;
  }
  std::vector<int> switched(machine.gpus.size());
  std::ranges::transform(machine.gpus, switched.begin(), &DetectedGpu::nvswitch_links);
  if (machine.nvlinks_known) {
    spec.nvlink = machine.nvlinks.empty() ? through_nvswitch(switched, fabric)
                                          : between_gpus(machine.nvlinks, fabric);
    warn_of_missing_nvlinks(fabric);
  } else if (machine.has_nvswitch && spec.gpu.nvlinks > 0) {
    spec.nvlink = {NvlinkKind::nvswitch, spec.gpu.nvlinks};
    fabric.guesses.emplace_back(
        "The file shows NVSwitches, to which all NVLinks are taken to lead.");
  } else {
    spec.nvlink = usual_board(fabric);
  }
  if (spec.nvlink.links <= spec.gpu.nvlinks) {
    return;
  }
  fabric.warnings.add(
      fmt::format("the file shows {} NVLinks on a GPU, but {} has {}; the file's "
                  "count is kept, so check --gpu",
                  spec.nvlink.links, spec.gpu.id, spec.gpu.nvlinks));
  if (spec.gpu.nvlinks == 0) {
    spec.gpu.nvlink_generation = 3;
    spec.gpu.nvlink_bandwidth = gb_per_s(25);
  }
  spec.gpu.nvlinks = spec.nvlink.links;
}

/// Keeps the adapters that a cluster would use for collectives: the fastest, at most one a GPU.
void import_nics(std::vector<Rate> nics, ImportedFabric& fabric) {
  if (nics.empty()) {
    return;
  }
  const Rate fastest = std::ranges::max(nics);
  std::erase_if(nics, [&](Rate rate) { return rate < fastest * 0.75; });
  ClusterSpec& cluster = fabric.spec.cluster;
  cluster.nics = std::min(static_cast<int>(nics.size()), fabric.spec.gpu_count);
  if (fastest > Rate()) {
    cluster.nic_bandwidth = std::ranges::min(nics);
  }
  fabric.guesses.push_back(fmt::format(
      "Collectives can use {} of the NICs, at {}{}, spread evenly beside the GPUs.", cluster.nics,
      to_text(cluster.nic_bandwidth), fastest > Rate() ? "" : " (assumed)"));
}

void import_peer_access(const DetectedMachine& machine, ImportedFabric& fabric) {
  FabricSpec& spec = fabric.spec;
  spec.pcie.p2p = machine.pcie_p2p.value_or(spec.gpu.pcie_p2p);
  spec.pcie.acs = machine.acs.value_or(false);
  if (!machine.pcie_p2p) {
    fabric.guesses.push_back(fmt::format(
        "Peer access over PCIe is taken to be {}, as with this GPU's stock driver (pcie.p2p).",
        spec.pcie.p2p ? "on" : "off"));
  }
  if (!machine.acs && !spec.switches.empty()) {
    fabric.guesses.emplace_back("ACS is taken to be off (pcie.acs).");
  }
}

}  // namespace

std::string hidden_tree_warning(const std::string& signs) {
  return signs +
         " look like a virtual machine that hides the PCIe tree; the real switches and sockets "
         "may differ, so ask for a dump of the host, or measure with fabricast-probe";
}

ImportedFabric fabric_of_machine(const DetectedMachine& machine, const PartChoices& choices,
                                 const std::string& file) {
  if (machine.gpus.empty() || machine.gpus.size() > most_detected_gpus) {
    throw InputError(file, fmt::format("this file shows {} GPUs; expected one server with 1 to {}",
                                       machine.gpus.size(), most_detected_gpus));
  }
  ImportedFabric fabric{.guesses = machine.guesses, .warnings = machine.warnings};
  FabricSpec& spec = fabric.spec;
  spec.id = file_stem(file);
  spec.gpu = identify_gpu(machine, choices.gpu, file, fabric);
  spec.gpu_count = static_cast<int>(machine.gpus.size());
  spec.name = fmt::format("{} x {}, imported", spec.gpu_count, spec.gpu.name);
  spec.collectives = machine.collectives;
  import_pcie_tree(machine, identify_cpu(machine, choices.cpu, fabric), fabric);
  warn_of_narrow_links(machine, fabric.warnings);
  import_nvlink(machine, fabric);
  import_peer_access(machine, fabric);
  import_nics(machine.nics, fabric);
  return fabric;
}

}  // namespace fabricast
