#include "calibrate/calibration/stated_faults.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace fabricast {
namespace {

GpuList gpus_below(const Fabric& fabric, int top) {
  GpuList gpus;
  for (int gpu = 0; gpu < fabric.spec().gpu_count; ++gpu) {
    for (int node = gpu; node >= 0; node = fabric.nodes()[node].parent) {
      if (node == top) {
        gpus.push_back(gpu);
      }
    }
  }
  return gpus;
}

void note_trained_down(const ObservedLink& seen, Diagnosis& diagnosis) {
  if (seen.lanes == 0 || seen.generation == 0 ||
      (seen.lanes >= seen.capable_lanes && seen.generation >= seen.capable_generation)) {
    return;
  }
  const Fabric fabric(diagnosis.spec);
  std::string name = "above GPUs " + to_text(seen.gpus);
  for (const Link& link : tree_links(fabric)) {
    const bool to_gpu = fabric.nodes()[link.a].kind == NodeKind::gpu;
    if (to_gpu == seen.to_gpu &&
        std::ranges::is_permutation(gpus_below(fabric, link.a), seen.gpus)) {
      name = link_name(fabric, link);
      diagnosis.spec =
          with_link(fabric, link,
                    {std::min(seen.generation, link.generation), std::min(seen.lanes, link.lanes)});
      break;
    }
  }
  diagnosis.faults.push_back(
      {FaultKind::link,
       fmt::format("the link {} ({}) trained down to Gen{} x{}, though both ends can do Gen{} x{}. "
                   "Reseat the card or riser, and check the BIOS",
                   name, seen.bus_id, seen.generation, seen.lanes, seen.capable_generation,
                   seen.capable_lanes)});
}

void note_acs(const Evidence& evidence, Diagnosis& diagnosis) {
  const auto redirected = std::ranges::find_if(
      evidence.links, [](const ObservedLink& link) { return link.to_gpu && link.acs == true; });
  if (redirected != evidence.links.end() && !diagnosis.spec.switches.empty()) {
    diagnosis.spec.pcie.acs = true;
    diagnosis.faults.push_back(
        {FaultKind::acs, fmt::format("ACS is on above {}, which sends peer traffic through the "
                                     "CPU. Switch it off in the BIOS",
                                     redirected->bus_id)});
  }
}

void note_peer_access(const Evidence& evidence, Diagnosis& diagnosis) {
  const Fabric fabric(diagnosis.spec);
  int pairs = 0;
  int granted = 0;
  for (const auto& [ends, access] : evidence.peer_access) {
    const auto [src, dst] = ends;
    const bool joins = src != dst && std::max(src, dst) < fabric.gpu_count();
    const PathClass path = joins ? fabric.path_class(src, dst) : PathClass::nvl;
    if (path > PathClass::nvb && path < PathClass::net) {
      ++pairs;
      granted += access ? 1 : 0;
    }
  }
  if (granted > 0 && !diagnosis.spec.pcie.p2p) {
    diagnosis.spec.pcie.p2p = true;
    diagnosis.warnings.add(fmt::format(
        "the log contradicts the fabric: it shows peer access over PCIe{}, as with a patched "
        "driver, so the file has pcie.p2p = true",
        granted < pairs ? fmt::format(" for {} of {} pairs", granted, pairs) : ""));
  }
  if (pairs > 0 && granted == 0 && diagnosis.spec.pcie.p2p && !diagnosis.spec.cpus.empty()) {
    diagnosis.spec.pcie.p2p = false;
    diagnosis.faults.push_back({FaultKind::p2p,
                                "P2P is not in use: the driver grants no peer access over PCIe. "
                                "Check the driver, the IOMMU and any hypervisor"});
  }
}

}  // namespace

std::string link_name(const Fabric& fabric, const Link& link) {
  return fmt::format("{}->{}", fabric.nodes()[link.a].name, fabric.nodes()[link.b].name);
}

FabricSpec with_link(const Fabric& fabric, const Link& link, LinkSpec state) {
  FabricSpec spec = fabric.spec();
  const std::string& a = fabric.nodes()[link.a].name;
  const std::string& b = fabric.nodes()[link.b].name;
  std::erase_if(spec.links, [&](const CrossLinkSpec& cross) {
    return std::minmax(cross.a, cross.b) == std::minmax(a, b);
  });
  state.count = link.count;
  spec.links.push_back({a, b, state});
  return spec;
}

std::vector<Link> tree_links(const Fabric& fabric) {
  std::vector<Link> links = fabric.links();
  std::erase_if(links, [&](const Link& link) {
    const Node& child = fabric.nodes()[link.a];
    return link.medium != Medium::pcie || child.parent != link.b || child.kind == NodeKind::nic;
  });
  return links;
}

void note_stated_faults(const Evidence& evidence, Diagnosis& diagnosis) {
  for (const ObservedLink& link : evidence.links) {
    note_trained_down(link, diagnosis);
  }
  note_acs(evidence, diagnosis);
  note_peer_access(evidence, diagnosis);
}

}  // namespace fabricast
