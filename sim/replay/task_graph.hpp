#pragma once

#include <cstddef>
#include <vector>

#include "sim/engine.hpp"
#include "sim/replay/countdown.hpp"

namespace fabricast {

/// Transfers that wait for each other, numbered from 0 up in the order added.
class TaskGraph {
 public:
  struct Task {
    PathId path = 0;
    Bytes size;
    /// It starts no earlier than this.
    Duration release;
  };

  struct Timing {
    Duration start;
    Duration finish;
  };

  void reserve(std::size_t tasks, std::size_t dependencies);
  int add_task(const Task& task);
  /// `task` starts once `prerequisite` has finished. Both must exist by the time of a replay.
  void add_dependency(int task, int prerequisite);
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  [[nodiscard]] Countdown countdown() const { return {tasks_.size(), dependencies_}; }

  /// Tasks of which each waits for the next, and the last for the first. Empty if there are none.
  [[nodiscard]] std::vector<int> find_cycle() const;
  /// Runs every task on an idle engine that knows their paths. There must be no cycle.
  [[nodiscard]] std::vector<Timing> replay(Engine& engine) const;

 private:
  std::vector<Task> tasks_;
  std::vector<Dependency> dependencies_;
};

}  // namespace fabricast
