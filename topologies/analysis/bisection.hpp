#pragma once

#include <optional>

#include "topologies/graph/fabric.hpp"

namespace fabricast {

struct Bisection {
  /// The most that `senders` can copy to the other half at once, over the routes that copies take.
  Rate bandwidth;
  /// The half for which that is least.
  GpuList senders;
  /// Whether every half was tried. Beyond 16 GPUs, only those that follow the wiring are.
  bool exact = false;
};

/// Empty for a single GPU.
std::optional<Bisection> bisection_of(const Fabric& fabric);

}  // namespace fabricast
