#pragma once

#include <string>

#include "topologies/graph/fabric.hpp"

// Pictures of one server of a fabric.
namespace fabricast {

/// Marks the link or node of a resource such as "sw0->cpu0", "node1/gpu8->sw0" or "cpu0 memory",
/// and ignores a name that it does not know. Several can stand in one HTML page.
std::string fabric_svg(const Fabric& fabric, const std::string& marked_resource = "");

/// For Graphviz.
std::string fabric_dot(const Fabric& fabric);

}  // namespace fabricast
