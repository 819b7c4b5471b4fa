#pragma once

#include <vector>

#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// The devices and links of one server. Link i has the resources 2i and 2i + 1.
struct Wiring {
  std::vector<Node> nodes;
  std::vector<Link> links;
  /// For each node, the link to its parent, or -1.
  std::vector<int> uplinks;
  /// The nodes of each kind, in the spec's order.
  std::vector<int> cpus;
  std::vector<int> nics;
  int nvswitch = -1;
};

Wiring wire(const FabricSpec& spec, const Parameters& parameters);

/// What PCIe carries in one direction after encoding and packet headers.
Rate pcie_payload_rate(int generation, int lanes);

}  // namespace fabricast
