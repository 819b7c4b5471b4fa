#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace fabricast {

struct Dependency {
  int task = 0;
  int prerequisite = 0;
};

/// How many prerequisites each task still waits for. `start` is called with each task whose turn
/// has come.
class Countdown {
 public:
  Countdown(std::size_t tasks, const std::vector<Dependency>& dependencies)
      : waiting_(tasks), first_dependant_(tasks + 2), dependants_(dependencies.size()) {
    for (const auto& [task, prerequisite] : dependencies) {
      ++waiting_.at(task);
      ++first_dependant_.at(prerequisite + 2);
    }
    std::partial_sum(first_dependant_.begin(), first_dependant_.end(), first_dependant_.begin());
    // Each start sits one place too late, and is moved up to the next one by filling its range.
    for (const auto& [task, prerequisite] : dependencies) {
      dependants_[first_dependant_[prerequisite + 1]++] = task;
    }
  }

  [[nodiscard]] bool waits(int task) const { return waiting_[task] > 0; }

  void prefetch(std::size_t task) const {
    __builtin_prefetch(&waiting_[task]);
    __builtin_prefetch(dependants_.data() + first_dependant_[task]);
  }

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

}  // namespace fabricast
