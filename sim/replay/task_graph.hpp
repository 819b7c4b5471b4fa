#pragma once

#include <cstddef>
#include <vector>

#include "sim/engine.hpp"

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

  /// How many prerequisites each task still waits for. `start` is called with each task whose
  /// turn has come.
  class Countdown {
   public:
    explicit Countdown(const TaskGraph& graph);
    [[nodiscard]] bool waits(int task) const { return waiting_[task] > 0; }

    template <class Start>
    void begin(const Start& start) const {
      for (int task = 0; task < std::ssize(waiting_); ++task) {
        if (!waits(task)) {
          start(task);
        }
      }
    }

    template <class Start>
    void finish(int task, const Start& start) {
      for (int edge = first_dependant_[task]; edge < first_dependant_[task + 1]; ++edge) {
        if (--waiting_[dependants_[edge]] == 0) {
          start(dependants_[edge]);
        }
      }
    }

   private:
    std::vector<int> waiting_;
    /// Task t's dependants are those from first_dependant_[t] up to first_dependant_[t + 1].
    std::vector<int> first_dependant_;
    std::vector<int> dependants_;
  };

  void reserve(std::size_t tasks, std::size_t dependencies);
  int add_task(const Task& task);
  /// `task` starts once `prerequisite` has finished. Both must exist by the time of a replay.
  void add_dependency(int task, int prerequisite);
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }

  /// Tasks of which each waits for the next, and the last for the first. Empty if there are none.
  [[nodiscard]] std::vector<int> find_cycle() const;
  /// Runs every task on an idle engine that knows their paths. There must be no cycle.
  [[nodiscard]] std::vector<Timing> replay(Engine& engine) const;

 private:
  struct Dependency {
    int task = 0;
    int prerequisite = 0;
  };

  std::vector<Task> tasks_;
  std::vector<Dependency> dependencies_;
};

}  // namespace fabricast
