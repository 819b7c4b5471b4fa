#include "collectives/timing/collapse.hpp"

#include <algorithm>
#include <iterator>

namespace fabricast {
namespace {

std::set<ResourceId> uplinks_at_risk(const std::set<RootCrossing>& crossings) {
  std::set<ResourceId> used;
  std::set<ResourceId> at_risk;
  for (const RootCrossing& crossing : crossings) {
    if (!used.insert(crossing.uplink).second) {
      at_risk.insert(crossing.uplink);
    }
  }
  return at_risk;
}

}  // namespace

std::optional<RootCrossing> root_crossing(const Fabric& fabric, const Route& route) {
  if (!route.through_cpu || route.path == PathClass::net) {
    return std::nullopt;
  }
  const auto child_of_cpu = [&](const Usage& use) -> const Node* {
    const Link* link = fabric.link_of(use.resource);
    const Node* child = link != nullptr ? &fabric.nodes()[link->a] : nullptr;
    return child != nullptr && child->parent == link->b && child->cpu == link->b ? child : nullptr;
  };
  const auto up = std::ranges::find_if(route.usage, child_of_cpu);
  if (up == route.usage.end() || child_of_cpu(*up)->kind != NodeKind::pcie_switch) {
    return std::nullopt;
  }
  const auto down = std::find_if(std::next(up), route.usage.end(), child_of_cpu);
  // With ACS, traffic between neighbours turns round at their own root port.
  if (down == route.usage.end() || child_of_cpu(*down) == child_of_cpu(*up)) {
    return std::nullopt;
  }
  return RootCrossing{up->resource, down->resource};
}

bool risks_collapse(const std::set<RootCrossing>& crossings) {
  return !uplinks_at_risk(crossings).empty();
}

CollapsedUplinks collapsed_uplinks(const Fabric& fabric, const std::set<RootCrossing>& crossings) {
  CollapsedUplinks collapsed;
  if (!fabric.spec().pcie.collapse) {
    return collapsed;
  }
  for (const ResourceId uplink : uplinks_at_risk(crossings)) {
    const Node& chip = fabric.nodes()[fabric.link_of(uplink)->a];
    const std::optional<SwitchPart>& part = fabric.spec().switches[chip.index].part;
    if (part && part->collapsed_bandwidth > Rate()) {
      collapsed[uplink] = std::min(part->collapsed_bandwidth, fabric.resources()[uplink].capacity);
    }
  }
  return collapsed;
}

}  // namespace fabricast
