#pragma once

#include <vector>

#include "collectives/choice/group.hpp"
#include "collectives/schedule/algorithms.hpp"

namespace fabricast {

/// Equally fast rings that fit the planning rates together.
struct RingSet {
  /// Ranks in ring order. Across servers a ring takes each host's ranks in one run.
  std::vector<std::vector<int>> orders;
  /// What the library believes each ring carries.
  Rate rate;
  /// The farthest hop inside a host.
  PathClass farthest = PathClass::nvl;
  /// False if no ring fitted, and the library fell back on rank order.
  bool found = true;
  /// The communicator's.
  int channels = 0;

  /// The first `used` channels, dealt out over the rings.
  [[nodiscard]] std::vector<Ring> deal(int used) const;
};

/// Follows NCCL: the nearest kind of path that closes a ring, then the most rings times rate.
RingSet search_rings(const Group& group);

}  // namespace fabricast
