#include "sim/replay/task_graph.hpp"

#include <algorithm>
#include <stdexcept>

namespace fabricast {

void TaskGraph::reserve(std::size_t tasks, std::size_t dependencies) {
  tasks_.reserve(tasks);
  dependencies_.reserve(dependencies);
}

int TaskGraph::add_task(const Task& task) {
  tasks_.push_back(task);
  return static_cast<int>(tasks_.size()) - 1;
}

void TaskGraph::add_dependency(int task, int prerequisite) {
  dependencies_.push_back({task, prerequisite});
}

std::vector<int> TaskGraph::find_cycle() const {
  const auto looks_back = [](const Dependency& edge) { return edge.prerequisite < edge.task; };
  if (std::all_of(dependencies_.begin(), dependencies_.end(), looks_back)) {
    return {};
  }
  Countdown countdown = this->countdown();
  std::vector<int> runnable;
  const auto start = [&](int task) { runnable.push_back(task); };
  countdown.begin(start);
  for (std::size_t done = 0; done < runnable.size();) {
    countdown.finish(runnable[done++], start);
  }
  if (runnable.size() == tasks_.size()) {
    return {};
  }
  // Each task that is stuck waits for another that is, so following them ends in a cycle.
  std::vector<int> blocker(tasks_.size());
  int stuck = 0;
  for (const auto& [task, prerequisite] : dependencies_) {
    if (countdown.waits(prerequisite)) {
      blocker[task] = prerequisite;
      stuck = task;
    }
  }
  for (std::size_t step = 0; step < tasks_.size(); ++step) {
    stuck = blocker[stuck];
  }
  std::vector<int> cycle{stuck};
  while (blocker[cycle.back()] != stuck) {
    cycle.push_back(blocker[cycle.back()]);
  }
  std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
  return cycle;
}

std::vector<TaskGraph::Timing> TaskGraph::replay(Engine& engine) const {
  // A tag is twice the task's number, plus one while the task waits for its release.
  std::vector<Timing> timings(tasks_.size());
  const auto transfer = [&](int task) {
    timings[task].start = engine.now();
    engine.start_transfer(tasks_[task].path, tasks_[task].size, 2 * static_cast<Tag>(task));
  };
  const auto start = [&](int task) {
    if (const Duration wait = tasks_[task].release - engine.now(); wait > Duration()) {
      engine.start_delay(wait, 2 * static_cast<Tag>(task) + 1);
    } else {
      transfer(task);
    }
  };
  Countdown countdown = this->countdown();
  countdown.begin(start);
  constexpr std::size_t look_ahead = 4096;
  std::size_t finished = 0;
  while (const auto completion = engine.next()) {
    const auto task = static_cast<int>(completion->tag / 2);
    if (completion->tag % 2 == 1) {
      transfer(task);
    } else {
      // Tasks run roughly in their order, but too roughly for the processor to fetch ahead.
      const std::size_t soon = std::min(finished + look_ahead, tasks_.size() - 1);
      __builtin_prefetch(&tasks_[soon]);
      __builtin_prefetch(&timings[soon]);
      countdown.prefetch(soon);
      timings[task].finish = completion->time;
      countdown.finish(task, start);
      ++finished;
    }
  }
  if (finished != tasks_.size()) {
    throw std::invalid_argument("tasks that wait for each other cannot be replayed");
  }
  return timings;
}

}  // namespace fabricast
