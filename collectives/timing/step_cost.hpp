#pragma once

#include <set>
#include <vector>

#include "collectives/schedule/schedule.hpp"
#include "collectives/timing/costs.hpp"

namespace fabricast {

/// A group's schedule and what its steps cost.
struct Program {
  const Group* group = nullptr;
  const Pipeline* pipeline = nullptr;
  const Schedule* schedule = nullptr;
  const Costs* costs = nullptr;
};

/// A step is one flow through its worker's channels, the links it reads from and the links it
/// writes to, since a kernel does those in one loop. Figures are for each byte of `size_of(step)`.
struct StepCost {
  std::vector<Usage> usage;
  /// What one channel's threads need.
  double seconds_per_byte = 0;
  /// One for each message sent.
  std::vector<Duration> latencies;
  Duration proxy_queue;
  bool waits_for_host = false;
};

/// That of its largest message.
inline Bytes size_of(const Step& step) {
  std::int64_t largest = 0;
  for (const std::vector<Message>* side : {&step.receives, &step.sends}) {
    for (const Message& message : *side) {
      largest = std::max(largest, message.bytes.size());
    }
  }
  return bytes(static_cast<double>(largest));
}

inline float share_of(const Message& message, Bytes largest) {
  const auto size = static_cast<double>(message.bytes.size());
  return size == 0 ? 0 : static_cast<float>(size / in_bytes(largest));
}

/// Adds the step's own to `crossings`.
StepCost cost_of(const Program& program, const Worker& worker, const Step& step,
                 std::set<RootCrossing>& crossings);

}  // namespace fabricast
