#pragma once

#include <string>
#include <vector>

#include "topologies/graph/fabric.hpp"
#include "topologies/spec/document.hpp"

// How the parts of a fabric are named in text and in pictures.
namespace fabricast {

/// "2 x Gen5 x16", "18 x NVLink 4", "xGMI"; empty for a link given as a bandwidth.
std::string link_kind(const Link& link, const Fabric& fabric);
/// "54 GB/s".
std::string rate_label(Rate rate);
/// Its kind and rate.
std::string link_label(const Link& link, const Fabric& fabric);
std::string_view colour_of(const Link& link);
std::string_view fill_of(NodeKind kind);
/// The part's name; empty for a node that has none.
std::string part_name(const Fabric& fabric, const Node& node);
/// "8 x H100 SXM, 2 sockets, NVSwitch".
std::string fabric_headline(const FabricSpec& spec);
/// How the servers are joined; empty for a single server.
std::string cluster_note(const ClusterSpec& cluster);

/// One server's PCIe tree.
struct DeviceTree {
  explicit DeviceTree(const Fabric& fabric);

  /// The CPUs, switches and GPUs that have no parent.
  std::vector<int> roots;
  /// By node. Siblings stand in the order of their GPUs.
  std::vector<std::vector<int>> children;
  /// By node; null for a root.
  std::vector<const Link*> uplinks;
  /// The links that are neither in the tree nor to the network.
  std::vector<const Link*> cross_links;
};

}  // namespace fabricast
