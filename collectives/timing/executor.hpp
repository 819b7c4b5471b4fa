#pragma once

#include <string>
#include <vector>

#include "collectives/schedule/schedule.hpp"
#include "collectives/timing/costs.hpp"

namespace fabricast {

/// A group's schedule and what its steps cost.
struct Program {
  const Group* group = nullptr;
  const Schedule* schedule = nullptr;
  const Costs* costs = nullptr;
};

struct Execution {
  /// When each program's last step ended.
  std::vector<Duration> finishes;
  /// The weighted bytes that each of the fabric's resources carried.
  std::vector<Bytes> carried;
  /// The channels that had the most to copy, and how long that alone takes them.
  Bottleneck busiest_channels;
  Duration channel_time;
};

/// Replays programs together on the engine. A step is one flow through its worker's channels, the
/// links it reads from and the links it writes to, since a kernel does those in one loop.
Execution execute(const std::vector<Program>& programs, Trace* trace);

}  // namespace fabricast
