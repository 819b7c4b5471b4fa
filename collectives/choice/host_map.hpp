#pragma once

#include <vector>

#include "collectives/choice/planning_rates.hpp"

namespace fabricast {

/// The hops that a channel can take through one host, at the planning rates. GPUs are positions in
/// the host, and the `link` of each use is a position in `capacities`.
struct HostMap {
  struct Hop : PlannedHop {
    int gpu = 0;
  };
  struct Nic {
    /// Among those of its server.
    int position = 0;
    /// By GPU. Their path is NET for a GPU of another server.
    std::vector<PlannedHop> entries;
    std::vector<PlannedHop> exits;
    /// The GPUs by which a channel may enter, best first.
    std::vector<int> nearest;
  };

  HostMap(const Group& group, const std::vector<int>& host);

  [[nodiscard]] int gpu_count() const { return static_cast<int>(hops.size()); }
  /// Those that occur, nearest first.
  [[nodiscard]] std::vector<PathClass> gpu_paths() const;
  [[nodiscard]] std::vector<PathClass> nic_paths() const;

  /// From each GPU, the fastest and nearest first.
  std::vector<std::vector<Hop>> hops;
  /// Empty if the group is one host.
  std::vector<Nic> nics;
  std::vector<Rate> capacities;
  /// By GPU. Two with the same number can swap places in any plan.
  std::vector<int> kinds;
};

}  // namespace fabricast
