#pragma once

#include <string>
#include <vector>

#include "collectives/replay/copy_schedule.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

struct Replay {
  /// For each row of the schedule.
  std::vector<TaskGraph::Timing> timings;
  /// The last finish.
  Duration time;
  /// A resource's name; empty if no bytes moved.
  std::string bottleneck;
};

/// A `trace` gets each copy on its source's track, and the links' utilisation.
Replay replay_copies(const CopySchedule& schedule, const Fabric& fabric, Trace* trace = nullptr);

}  // namespace fabricast
