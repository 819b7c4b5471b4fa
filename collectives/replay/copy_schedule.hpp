#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "collectives/replay/id_table.hpp"
#include "sim/replay/task_graph.hpp"

namespace fabricast {

/// A user's own schedule of bare copies between GPUs. Row r of its file is task r.
struct CopySchedule {
  struct Pair {
    int src = 0;
    int dst = 0;
  };

  /// Each pair once. A task's path is a position in this list.
  std::vector<Pair> pairs;
  /// Free of cycles.
  TaskGraph graph;
  /// A row without an id has its number, counted from 0.
  IdTable ids;
  Warnings warnings;
};

inline constexpr int most_schedule_rows = 20'000'000;

/// Reads a table with the columns src, dst and bytes, and optionally id, after and start_us.
/// Throws an InputError that names `file` and the line.
CopySchedule parse_copy_schedule(std::string_view text, const std::string& file, int gpu_count);

}  // namespace fabricast
