#include "sim/engine.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <stdexcept>

#include "base/stop.hpp"
#include "sim/flows/agenda.hpp"
#include "sim/flows/network.hpp"
#include "sim/trace.hpp"

namespace fabricast {
namespace {

/// Times closer than this factor differ only by rounding, and are one instant. Flows that would
/// finish together in exact arithmetic then still do, and share one solve.
constexpr double same_instant = 1 + 1e-13;
constexpr int none = -1;

/// A resource that some path crosses. Its position is its constraint in the solver.
struct Crossed {
  ResourceId id = 0;
  Rate capacity;
  /// What it carried, as time at full capacity.
  double busy = 0;
  double traced_load = 0;
  /// Its position in the last path that crossed it.
  int last_term = 0;
};

struct Path {
  /// `none` if it crosses nothing.
  int in_network = none;
  double latency = 0;
};

struct Task {
  Tag tag = 0;
  /// Ties complete in the order of their starts.
  std::uint64_t serial = 0;
  double latency = 0;
};

struct Ready {
  std::uint64_t serial = 0;
  Tag tag = 0;
};

void require(bool condition, const char* message) {
  if (!condition) {
    throw std::invalid_argument(message);
  }
}

bool is_amount(double figure) { return figure >= 0 && figure < never; }

}  // namespace

struct Engine::State {
  std::span<const Resource> shared;
  std::deque<Resource> own;
  std::vector<int> constraint_of;
  std::vector<Crossed> crossed;
  std::vector<Path> paths;
  std::vector<MaxMinSolver::Term> terms;
  FlowNetwork network;

  std::vector<Task> tasks;
  std::vector<int> free_tasks;
  std::uint64_t started = 0;
  /// When each task that has no bytes left completes.
  Agenda completions;
  /// The completions of this instant, and how many of them were handed out.
  std::vector<Ready> ready;
  std::size_t handed_out = 0;
  unsigned refills = 0;
  double now = 0;
  Trace* trace = nullptr;

  [[nodiscard]] const Resource& resource(ResourceId id) const {
    const auto index = static_cast<std::size_t>(id);
    return index < shared.size() ? shared[index] : own.at(index - shared.size());
  }

  int constraint_for(ResourceId id) {
    int& constraint = constraint_of.at(id);
    if (constraint == none) {
      const Rate capacity = resource(id).capacity;
      require(capacity > Rate(), "a resource needs a capacity above zero");
      constraint = static_cast<int>(crossed.size());
      crossed.push_back({id, capacity});
    }
    return constraint;
  }

  int new_task(Tag tag, double latency) {
    if (free_tasks.empty()) {
      tasks.push_back({tag, started++, latency});
      return static_cast<int>(tasks.size()) - 1;
    }
    const int task = free_tasks.back();
    free_tasks.pop_back();
    tasks[task] = {tag, started++, latency};
    return task;
  }

  void trace_loads() {
    constexpr double smallest_step = 1e-6;
    for (const int path : network.share_out_in_full(now)) {
      for (const auto& term : network.solver().terms(path)) {
        Crossed& link = crossed[term.constraint];
        const double load = network.solver().load(term.constraint);
        if (std::abs(load - link.traced_load) > smallest_step) {
          link.traced_load = load;
          trace->add_utilisation(resource(link.id).name, seconds(now), load);
        }
      }
    }
  }

  void make_ready(int task) {
    ready.push_back({tasks[task].serial, tasks[task].tag});
    free_tasks.push_back(task);
  }

  /// Moves to the next instant at which anything happens. False if nothing will.
  bool advance() {
    if (trace != nullptr) {
      trace_loads();
    }
    const double next = std::min(network.next_finish(now), completions.earliest());
    if (next == never) {
      return false;
    }
    now = next;
    for (const int task : network.finish(now, now * same_instant)) {
      if (tasks[task].latency == 0) {
        make_ready(task);
      } else {
        completions.set(task, now + tasks[task].latency);
      }
    }
    return true;
  }

  /// Rates are solved only once the instant has nothing more to hand out, however many flows the
  /// caller starts in it.
  void refill_ready() {
    if (refills++ % 1024 == 0) {
      stop_if_asked();
    }
    ready.clear();
    handed_out = 0;
    do {
      completions.take_due(now * same_instant,
                           [&](std::size_t task) { make_ready(static_cast<int>(task)); });
    } while (ready.empty() && advance());
    const auto by_start = [](const Ready& a, const Ready& b) { return a.serial < b.serial; };
    if (!std::is_sorted(ready.begin(), ready.end(), by_start)) {
      std::sort(ready.begin(), ready.end(), by_start);
    }
  }
};

Engine::Engine(std::span<const Resource> resources) : state_(std::make_unique<State>()) {
  state_->shared = resources;
}

Engine::~Engine() = default;

ResourceId Engine::add_resource(Resource resource) {
  state_->own.push_back(std::move(resource));
  return resource_count() - 1;
}

const Resource& Engine::resource(ResourceId id) const { return state_->resource(id); }

int Engine::resource_count() const {
  return static_cast<int>(state_->shared.size() + state_->own.size());
}

PathId Engine::add_path(std::span<const Usage> usage, Duration latency) {
  require(is_amount(latency.si()), "a path needs a finite latency of zero or more");
  State& state = *state_;
  state.constraint_of.resize(resource_count(), none);
  auto& terms = state.terms;
  terms.clear();
  for (const auto& [id, weight] : usage) {
    require(is_amount(weight), "a path needs finite weights of zero or more");
    const int constraint = state.constraint_for(id);
    const double share = weight / state.crossed[constraint].capacity.si();
    int& term = state.crossed[constraint].last_term;
    if (term < std::ssize(terms) && terms[term].constraint == constraint) {
      terms[term].share += share;
    } else if (share > 0) {
      term = static_cast<int>(terms.size());
      terms.push_back({constraint, share});
    }
  }
  state.paths.push_back({terms.empty() ? none : state.network.add_path(terms), latency.si()});
  return static_cast<PathId>(state.paths.size()) - 1;
}

void Engine::start_transfer(PathId path, Bytes size, Tag tag) {
  require(is_amount(size.si()), "a transfer needs a finite size of zero or more");
  State& state = *state_;
  const auto [in_network, latency] = state.paths.at(path);
  if (size == Bytes() || in_network == none) {
    start_delay(seconds(latency), tag);
    return;
  }
  for (const auto& [constraint, share] : state.network.solver().terms(in_network)) {
    state.crossed[constraint].busy += share * size.si();
  }
  state.network.start(in_network, {state.new_task(tag, latency), size.si()}, state.now);
}

void Engine::start_delay(Duration length, Tag tag) {
  State& state = *state_;
  // A difference of two times may fall below zero by rounding.
  require(is_amount(length.si() + state.now * 1e-9),
          "a delay needs a finite length of zero or more");
  state.completions.set(state.new_task(tag, 0), state.now + std::max(length.si(), 0.0));
}

std::optional<Completion> Engine::next() {
  State& state = *state_;
  if (state.handed_out == state.ready.size()) {
    state.refill_ready();
    if (state.ready.empty()) {
      return std::nullopt;
    }
  }
  return Completion{state.ready[state.handed_out++].tag, now()};
}

Duration Engine::now() const { return seconds(state_->now); }

ResourceUse Engine::use(ResourceId id) const {
  const State& state = *state_;
  const int constraint = id < std::ssize(state.constraint_of) ? state.constraint_of.at(id) : none;
  if (constraint == none || state.crossed[constraint].busy == 0) {
    return {};
  }
  return {.carried = state.crossed[constraint].capacity * seconds(state.crossed[constraint].busy),
          .bounding = seconds(state.network.bounding(constraint))};
}

std::optional<ResourceId> Engine::bottleneck() const {
  std::optional<ResourceId> worst;
  Duration longest;
  for (const Crossed& link : state_->crossed) {
    // Of resources that tie but for rounding, the first that a path crossed.
    if (const Duration bounding = use(link.id).bounding; bounding > longest * (1 + 1e-9)) {
      longest = bounding;
      worst = link.id;
    }
  }
  return worst;
}

void Engine::record_utilisation(Trace* trace) { state_->trace = trace; }

}  // namespace fabricast
