#include "scenarios/train/task_graph.hpp"

#include <algorithm>
#include <map>

namespace fabricast {

TaskGraph::TaskId TaskGraph::add(Task task, const After& after) {
  const TaskId id = tasks_.size();
  for (const std::optional<TaskId>& earlier : after) {
    if (earlier) {
      tasks_[*earlier].followers.push_back(id);
      ++task.waits_for;
    }
  }
  tasks_.push_back(std::move(task));
  return id;
}

TaskGraph::TaskId TaskGraph::add_compute(Duration length, const After& after) {
  return add({.alone = length}, after);
}

TaskGraph::TaskId TaskGraph::add_collective(const CollectiveCurve& curve, Bytes size,
                                            const After& after) {
  return add({.alone = curve.time(size), .collective = &curve.nearest(size), .size = size}, after);
}

Duration TaskGraph::replay(const Fabric& fabric) const {
  Engine engine(fabric.resources());
  const auto start = [&](TaskId id) {
    const Task& task = tasks_[id];
    if (task.collective == nullptr) {
      engine.start_delay(task.alone, id);
      return;
    }
    // One flow over all that the collective loads, held to the pace it has when alone.
    std::vector<Usage> usage = task.collective->load;
    usage.push_back({engine.add_resource({"own pace", task.size / task.alone})});
    engine.start_transfer(engine.add_path(usage, Duration()), task.size, id);
  };
  std::vector<int> waiting(tasks_.size());
  for (TaskId id = 0; id < tasks_.size(); ++id) {
    waiting[id] = tasks_[id].waits_for;
    if (waiting[id] == 0) {
      start(id);
    }
  }
  while (const std::optional<Completion> done = engine.next()) {
    for (const TaskId follower : tasks_[done->tag].followers) {
      if (--waiting[follower] == 0) {
        start(follower);
      }
    }
  }
  return engine.now();
}

Duration TaskGraph::compute_time() const {
  Duration total;
  for (const Task& task : tasks_) {
    total += task.collective == nullptr ? task.alone : Duration();
  }
  return total;
}

std::string TaskGraph::bottleneck() const {
  std::map<std::string, Duration> limited;
  for (const Task& task : tasks_) {
    if (task.collective != nullptr) {
      limited[task.collective->bottleneck] += task.alone;
    }
  }
  const auto longest = std::ranges::max_element(limited, {}, [](auto& it) { return it.second; });
  return longest == limited.end() ? "" : longest->first;
}

Warnings TaskGraph::warnings() const {
  Warnings all;
  for (const Task& task : tasks_) {
    if (task.collective != nullptr) {
      all.add(task.collective->warnings);
    }
  }
  return all;
}

}  // namespace fabricast
