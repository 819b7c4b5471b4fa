#pragma once

#include <set>
#include <vector>

#include "collectives/timing/symmetry.hpp"

namespace fabricast {

struct Execution {
  /// When each worker of each program ended its last step.
  std::vector<std::vector<Duration>> finishes;
  /// The weighted bytes that each of the fabric's resources carried.
  std::vector<Bytes> carried;
  /// The channels that had the most to copy, and how long that alone takes them.
  Bottleneck busiest_channels;
  Duration channel_time;
  std::set<RootCrossing> root_crossings;
};

/// Replays programs together on the engine, with one thread for all those that equal it.
Execution execute(const std::vector<Program>& programs, const Symmetry& symmetry, Trace* trace);

}  // namespace fabricast
