#pragma once

#include <string>

#include "topologies/graph/fabric.hpp"

// Pictures of one server of a fabric.
namespace fabricast {

/// Marks the bottleneck's link or device, if it has one. Several can stand in one HTML page.
std::string fabric_svg(const Fabric& fabric, const Bottleneck& marked = {},
                       std::string_view marked_as = "Bottleneck");

/// For Graphviz.
std::string fabric_dot(const Fabric& fabric);

}  // namespace fabricast
