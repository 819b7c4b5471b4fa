#include "scenarios/workloads/training/step_graph.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {
namespace {

/// A task is a flow that runs at this rate when alone, so a usage's weight is the share of the
/// resource that it then takes.
constexpr Rate full_pace = gb_per_s(1);
/// Fair sharing equalises rates. Counting kernels in much smaller units lets collectives reach
/// their own limits first, and leaves kernels the rest of the GPU.
constexpr double kernel_units = 1000;

/// The exchanges that use one resource, each with the share that it takes when alone.
using Users = std::vector<std::pair<int, float>>;

void add_span(Trace& trace, const StepGraph::Label& label, Duration start, Duration end) {
  const std::string activity = activity_names(label.activity);
  const std::string stream = label.activity < StepActivity::launch    ? "kernels"
                             : label.activity == StepActivity::launch ? "host"
                                                                      : activity;
  trace.add_span(fmt::format("stage {} {}", label.stage, stream),
                 label.unit.empty() ? activity
                                    : fmt::format("{} {}, micro-batch {}", activity, label.unit,
                                                  label.micro_batch),
                 start, end);
}

}  // namespace

Duration ActivityTimes::kernels() const {
  const ActivityTimes& of = *this;
  return of[StepActivity::forward] + of[StepActivity::recompute] + of[StepActivity::backward] +
         of[StepActivity::optimiser];
}

Duration ActivityTimes::collectives() const {
  const ActivityTimes& of = *this;
  return of[StepActivity::tensor] + of[StepActivity::gradients] + of[StepActivity::weights] +
         of[StepActivity::pipeline];
}

StepGraph::StepGraph(Fabric fabric, int stages, double overlap_loss)
    : fabric_(std::move(fabric)), overlap_loss_(overlap_loss), busy_(stages) {}

StepGraph::TaskId StepGraph::add(const Task& task, After after) {
  const auto id = static_cast<TaskId>(tasks_.size());
  for (const std::optional<TaskId>& earlier : after) {
    if (earlier) {
      add_dependency(id, *earlier);
    }
  }
  tasks_.push_back(task);
  busy_[task.label.stage][task.label.activity] += task.alone;
  return id;
}

StepGraph::TaskId StepGraph::add_work(const Label& label, Duration length, After after) {
  return add({label, length}, after);
}

StepGraph::TaskId StepGraph::add_collective(const Label& label, const CollectiveCurve& curve,
                                            Bytes size, After after) {
  auto known = std::ranges::find_if(
      exchanges_, [&](const Exchange& one) { return one.curve == &curve && one.size == size; });
  if (known == exchanges_.end()) {
    known = exchanges_.insert(known, {&curve, size, label.stage, curve.time(size)});
  }
  ++known->count;
  return add({label, known->alone, static_cast<int>(known - exchanges_.begin())}, after);
}

std::vector<PathId> StepGraph::add_paths(Engine& engine, bool with_collectives) const {
  const auto add_resource = [&] { return engine.add_resource({"", full_pace}); };
  std::vector<ResourceId> gpus(busy_.size());
  std::ranges::generate(gpus, add_resource);
  std::vector<std::vector<Usage>> usages;
  usages.reserve(gpus.size() + exchanges_.size());
  for (const ResourceId gpu : gpus) {
    usages.push_back({{gpu, 1 / kernel_units}});
  }
  std::vector<Users> users(with_collectives ? fabric_.resources().size() : 0);
  for (int index = 0; with_collectives && index < std::ssize(exchanges_); ++index) {
    const Exchange& exchange = exchanges_[index];
    usages.push_back({{add_resource()}, {gpus[exchange.stage], overlap_loss_}});
    for (const auto& [resource, weight] : exchange.curve->nearest(exchange.size).load) {
      const Duration busy = exchange.size * weight / fabric_.resources()[resource].capacity;
      users[resource].emplace_back(index, std::min(1.0, busy / exchange.alone));
    }
  }
  // Of a cluster's thousands of links, those that are used alike set one limit between them.
  for (const Users& alike : std::set<Users>(users.begin(), users.end())) {
    const ResourceId resource = add_resource();
    for (const auto& [index, share] : alike) {
      usages[gpus.size() + index].push_back({resource, share});
    }
  }
  std::vector<PathId> paths(usages.size());
  std::ranges::transform(usages, paths.begin(), [&](const std::vector<Usage>& usage) {
    return engine.add_path(usage, Duration());
  });
  return paths;
}

Duration StepGraph::replay(Stretch stretch, Trace* trace) const {
  Engine engine({});
  const bool with_collectives = stretch.collectives > 0 && !exchanges_.empty();
  const std::vector<PathId> paths = add_paths(engine, with_collectives);
  std::vector<Duration> starts(tasks_.size());
  const auto start = [&](TaskId id) {
    const auto& [label, alone, exchange] = tasks_[id];
    starts[id] = engine.now();
    if (label.activity == StepActivity::launch) {
      engine.start_delay(alone * stretch.launches, id);
    } else if (!with_collectives) {
      engine.start_delay(exchange < 0 ? alone : Duration(), id);
    } else if (exchange < 0) {
      engine.start_transfer(paths[label.stage], full_pace * alone * kernel_units, id);
    } else {
      engine.start_transfer(paths[busy_.size() + exchange], full_pace * alone * stretch.collectives,
                            id);
    }
  };
  Countdown countdown(tasks_.size(), dependencies_);
  countdown.begin(start);
  while (const std::optional<Completion> done = engine.next()) {
    const auto id = static_cast<TaskId>(done->tag);
    if (trace != nullptr && tasks_[id].alone > Duration()) {
      add_span(*trace, tasks_[id].label, starts[id], done->time);
    }
    countdown.finish(id, start);
  }
  return engine.now();
}

Bottleneck StepGraph::bottleneck() const {
  std::map<Bottleneck, Duration> limited;
  for (const Exchange& exchange : exchanges_) {
    limited[exchange.curve->nearest(exchange.size).bottleneck] += exchange.alone * exchange.count;
  }
  const auto longest = std::ranges::max_element(limited, {}, [](auto& it) { return it.second; });
  return longest == limited.end() ? Bottleneck() : longest->first;
}

MechanismShares StepGraph::mechanisms() const {
  Duration total;
  for (const ActivityTimes& stage : busy_) {
    total += stage.collectives();
  }
  MechanismShares shares;
  for (const Exchange& exchange : exchanges_) {
    shares[exchange.curve->nearest(exchange.size).mechanism] +=
        exchange.alone * exchange.count / total;
  }
  return shares;
}

Warnings StepGraph::warnings() const {
  Warnings all;
  for (const Exchange& exchange : exchanges_) {
    all.add(exchange.curve->nearest(exchange.size).warnings);
  }
  return all;
}

}  // namespace fabricast
