#include "collectives/caveats.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

namespace fabricast {
namespace {

/// The device between a GPU and its CPU that sits on the root port: a switch, or the GPU itself.
int root_port_of(const Fabric& fabric, int gpu) {
  int node = fabric.gpu_node(gpu).index;
  while (fabric.nodes()[node].parent != fabric.nodes()[node].cpu) {
    node = fabric.nodes()[node].parent;
  }
  return node;
}

/// The pairs of ranks, in the first host, between which data moves.
std::vector<std::pair<int, int>> traffic_of(const Group& group, const RingSet& rings,
                                            Operation operation, const CollectiveResult& result) {
  std::vector<std::pair<int, int>> pairs;
  const int n = group.ranks();
  if (result.algorithm == Algorithm::ring || result.algorithm == Algorithm::tree) {
    for (const Ring& ring : rings.deal(result.channels)) {
      for (int position = 0; position < n; ++position) {
        pairs.emplace_back(ring.order[position], ring.order[(position + 1) % n]);
        if (result.algorithm == Algorithm::tree) {
          pairs.emplace_back(pairs.back().second, pairs.back().first);
        }
      }
    }
    return pairs;
  }
  const bool to_next = operation == Operation::send_recv || operation == Operation::send;
  for (const int src : group.hosts().front()) {
    for (const int dst : group.hosts().front()) {
      if (to_next ? dst == (src + 1) % n : src != dst) {
        pairs.emplace_back(src, dst);
      }
    }
  }
  return pairs;
}

bool risks_collapse(const Group& group, const RingSet& rings, Operation operation,
                    const CollectiveResult& result) {
  if (rings.farthest < PathClass::phb) {
    return false;
  }
  const Fabric& fabric = group.fabric();
  const bool always_p2p =
      result.algorithm == Algorithm::one_shot || result.algorithm == Algorithm::two_shot;
  std::map<int, int> target_of_uplink;
  for (const auto& [src, dst] : traffic_of(group, rings, operation, result)) {
    const PathClass path = group.path(src, dst);
    if ((path != PathClass::phb && path != PathClass::sys) ||
        (!always_p2p && group.transport(src, dst) == Transport::host)) {
      continue;
    }
    const int uplink = root_port_of(fabric, group.gpus()[src]);
    const int target = root_port_of(fabric, group.gpus()[dst]);
    if (fabric.nodes()[uplink].kind == NodeKind::pcie_switch &&
        target_of_uplink.emplace(uplink, target).first->second != target) {
      return true;
    }
  }
  return false;
}

/// A switch chip that carries the traffic of eight or more of the group's GPUs.
const SwitchPart* crowded_switch(const Group& group, const RingSet& rings) {
  constexpr int unmeasured_radix = 8;
  if (rings.farthest <= PathClass::nvb) {
    return nullptr;
  }
  const Fabric& fabric = group.fabric();
  std::map<int, int> gpus_below;
  for (const int rank : group.hosts().front()) {
    const int parent = fabric.gpu_node(group.gpus()[rank]).parent;
    if (parent >= 0 && fabric.nodes()[parent].kind == NodeKind::pcie_switch &&
        ++gpus_below[parent] == unmeasured_radix) {
      const std::optional<SwitchPart>& part =
          fabric.spec().switches[fabric.nodes()[parent].index].part;
      return part ? &*part : nullptr;
    }
  }
  return nullptr;
}

}  // namespace

void add_caveats(const Group& group, const RingSet& rings, Operation operation,
                 CollectiveResult& result) {
  const FabricSpec& spec = group.fabric().spec();
  if (risks_collapse(group, rings, operation, result)) {
    result.collapse_risk = true;
    result.warnings.add(fmt::format(
        "on {}, GPUs behind one uplink write to several remote root ports; that pattern has "
        "collapsed to a tenth of the link's rate on real hardware, which fair sharing cannot show",
        spec.id));
  }
  if (const SwitchPart* chip = crowded_switch(group, rings)) {
    result.warnings.add(
        fmt::format("no public measurement of eight GPUs on one {} switch is known, "
                    "so these results extrapolate",
                    chip->id));
  }
  if (spec.gpu_assumed && !group.wires_only()) {
    result.warnings.add(
        fmt::format("{} names no GPU, so library costs are those of {}; set `gpu`, "
                    "or collectives.library = \"ideal\"",
                    spec.id, spec.gpu.id));
  }
}

}  // namespace fabricast
