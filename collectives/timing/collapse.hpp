#pragma once

#include <map>
#include <optional>
#include <set>

#include "topologies/graph/fabric.hpp"

// On real servers a switch's uplink has fallen to a small share of its rate while it carried peer
// traffic to several root ports at once. Fair sharing cannot show that, so it is a what-if.
namespace fabricast {

/// Peer traffic that climbs a switch's uplink and leaves a CPU by another root port.
struct RootCrossing {
  ResourceId uplink = 0;
  ResourceId root_port = 0;
  auto operator<=>(const RootCrossing&) const = default;
};

std::optional<RootCrossing> root_crossing(const Fabric& fabric, const Route& route);

/// The rate that each uplink falls to.
using CollapsedUplinks = std::map<ResourceId, Rate>;

/// Whether any uplink leads to several root ports.
bool risks_collapse(const std::set<RootCrossing>& crossings);
/// Those uplinks, where the fabric asks for the what-if and the switch's part has a figure for it.
CollapsedUplinks collapsed_uplinks(const Fabric& fabric, const std::set<RootCrossing>& crossings);

}  // namespace fabricast
