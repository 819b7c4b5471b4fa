#include "scenarios/workloads/training/step_graph.hpp"

#include <algorithm>
#include <map>

namespace fabricast {

StepGraph::TaskId StepGraph::add(const Task& task, const After& after) {
  const auto id = static_cast<TaskId>(tasks_.size());
  for (const std::optional<TaskId>& earlier : after) {
    if (earlier) {
      dependencies_.push_back({id, *earlier});
    }
  }
  tasks_.push_back(task);
  return id;
}

StepGraph::TaskId StepGraph::add_compute(Duration length, const After& after) {
  return add({.alone = length}, after);
}

StepGraph::TaskId StepGraph::add_collective(const CollectiveCurve& curve, Bytes size,
                                            const After& after) {
  return add({.alone = curve.time(size), .collective = &curve.nearest(size), .size = size}, after);
}

Duration StepGraph::replay(const Fabric& fabric) const {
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
  Countdown countdown(tasks_.size(), dependencies_);
  countdown.begin(start);
  while (const std::optional<Completion> done = engine.next()) {
    countdown.finish(static_cast<TaskId>(done->tag), start);
  }
  return engine.now();
}

Duration StepGraph::compute_time() const {
  Duration total;
  for (const Task& task : tasks_) {
    total += task.collective == nullptr ? task.alone : Duration();
  }
  return total;
}

Bottleneck StepGraph::bottleneck() const {
  std::map<Bottleneck, Duration> limited;
  for (const Task& task : tasks_) {
    if (task.collective != nullptr) {
      limited[task.collective->bottleneck] += task.alone;
    }
  }
  const auto longest = std::ranges::max_element(limited, {}, [](auto& it) { return it.second; });
  return longest == limited.end() ? Bottleneck() : longest->first;
}

Warnings StepGraph::warnings() const {
  Warnings all;
  for (const Task& task : tasks_) {
    if (task.collective != nullptr) {
      all.add(task.collective->warnings);
    }
  }
  return all;
}

}  // namespace fabricast
