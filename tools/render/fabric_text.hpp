#pragma once

#include <string>

#include "topologies/analysis/summary.hpp"

namespace fabricast {

/// The tree, the matrix of paths, pair rates, the bisection and where the figures come from.
std::string fabric_text(const FabricSummary& summary);

}  // namespace fabricast
