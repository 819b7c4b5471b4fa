#include "collectives/replay/replay.hpp"

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {

Replay replay_copies(const CopySchedule& schedule, const Fabric& fabric, Trace* trace) {
  Engine engine(fabric.resources());
  engine.record_utilisation(trace);
  for (const auto& [src, dst] : schedule.pairs) {
    const Route route = fabric.route(src, dst);
    engine.add_path(route.usage, route.latency);
  }
  Replay replay{.timings = schedule.graph.replay(engine), .time = engine.now()};
  if (const auto bottleneck = engine.bottleneck()) {
    replay.bottleneck = engine.resource(*bottleneck).name;
  }
  for (int row = 0; trace != nullptr && row < std::ssize(replay.timings); ++row) {
    const auto [src, dst] = schedule.pairs[schedule.graph.tasks()[row].path];
    trace->add_span(fmt::format("gpu{}", src), fmt::format("{} to gpu{}", schedule.ids[row], dst),
                    replay.timings[row].start, replay.timings[row].finish);
  }
  return replay;
}

}  // namespace fabricast
