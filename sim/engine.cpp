#include "sim/engine.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <queue>

#include "sim/trace.hpp"

namespace fabricast {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
constexpr double tie = 1e-13;

struct Path {
  std::vector<Usage> usage;
  double latency = 0;
};

struct Flow {
  PathId path;
  double left;
  Tag tag;
  std::uint64_t order;
  double rate = 0;
  int bound = -1;
};

struct Event {
  double time;
  std::uint64_t order;
  Tag tag;
  bool operator<(const Event& other) const {
    return time != other.time ? time > other.time : order > other.order;
  }
};

struct Link {
  ResourceId id;
  double capacity;
  double spare = 0;
  double weight = 0;
  double shown = 0;
  ResourceUse use;
  std::vector<int> flows;
};

}  // namespace

struct Engine::State {
  std::span<const Resource> shared;
  std::deque<Resource> own;
  std::vector<int> slots;
  std::vector<Link> links;
  std::vector<Path> paths;
  std::vector<Flow> flows;
  std::priority_queue<Event> events;
  std::uint64_t started = 0;
  double now = 0;
  double drain = never;
  bool stale = false;
  Trace* trace = nullptr;

  void freeze(int slot, double level) {
    for (const int index : links[slot].flows) {
      Flow& flow = flows[index];
      if (flow.bound < 0) {
        flow.bound = slot;
        flow.rate = level;
        drain = std::min(drain, now + flow.left / level);
        for (const Usage& usage : paths[flow.path].usage) {
          links[usage.resource].spare -= usage.weight * level;
          links[usage.resource].weight -= usage.weight;
        }
      }
    }
  }

  void solve() {
    for (Link& link : links) {
      link.spare = link.capacity;
      link.weight = 0;
      link.flows.clear();
    }
    for (std::size_t i = 0; i < flows.size(); ++i) {
      flows[i].bound = -1;
      for (const Usage& usage : paths[flows[i].path].usage) {
        links[usage.resource].weight += usage.weight;
        links[usage.resource].flows.push_back(static_cast<int>(i));
      }
    }
    drain = never;
    for (double level = 0; level < never;) {
      level = never;
      for (const Link& link : links) {
        level = link.weight > 1e-9 ? std::min(level, link.spare / link.weight) : level;
      }
      for (std::size_t i = 0; i < links.size(); ++i) {
        if (links[i].weight > 1e-9 && links[i].spare / links[i].weight <= level * (1 + tie)) {
          freeze(static_cast<int>(i), level);
        }
      }
    }
    stale = false;
  }

  void advance(double time) {
    std::erase_if(flows, [&](Flow& flow) {
      links[flow.bound].use.bounding += seconds(time - now);
      if (now + flow.left / flow.rate <= time * (1 + tie)) {
        events.push({time + paths[flow.path].latency, flow.order, flow.tag});
        stale = true;
        return true;
      }
      flow.left -= flow.rate * (time - now);
      return false;
    });
    now = time;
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

const Resource& Engine::resource(ResourceId id) const {
  const auto index = static_cast<std::size_t>(id);
  const auto shared = state_->shared;
  return index < shared.size() ? shared[index] : state_->own.at(index - shared.size());
}

int Engine::resource_count() const {
  return static_cast<int>(state_->shared.size() + state_->own.size());
}

PathId Engine::add_path(std::span<const Usage> usage, Duration latency) {
  State& s = *state_;
  s.slots.resize(resource_count(), -1);
  Path path{.latency = latency.si()};
  for (const auto& [id, weight] : usage) {
    if (s.slots.at(id) < 0) {
      s.slots[id] = static_cast<int>(s.links.size());
      s.links.push_back({id, resource(id).capacity.si()});
    }
    if (weight > 0) {
      path.usage.push_back({s.slots[id], weight});
    }
  }
  s.paths.push_back(std::move(path));
  return static_cast<PathId>(s.paths.size() - 1);
}

void Engine::start_transfer(PathId path, Bytes size, Tag tag) {
  State& s = *state_;
  if (size == Bytes() || s.paths[path].usage.empty()) {
    start_delay(seconds(s.paths[path].latency), tag);
    return;
  }
  for (const Usage& usage : s.paths[path].usage) {
    s.links[usage.resource].use.carried += size * usage.weight;
  }
  s.flows.push_back({path, size.si(), tag, s.started++});
  s.stale = true;
}

void Engine::start_delay(Duration length, Tag tag) {
  state_->events.push({state_->now + length.si(), state_->started++, tag});
}

std::optional<Completion> Engine::next() {
  State& s = *state_;
  while (s.events.empty() || s.events.top().time > s.now * (1 + tie)) {
    if (s.stale) {
      s.solve();
      for (Link& link : s.links) {
        const double share = 1 - link.spare / link.capacity;
        if (s.trace != nullptr && std::abs(share - link.shown) > 1e-6) {
          s.trace->add_utilisation(resource(link.id).name, now(), share);
          link.shown = share;
        }
      }
    }
    const double time = s.events.empty() ? s.drain : std::min(s.drain, s.events.top().time);
    if (time == never) {
      return std::nullopt;
    }
    s.stale = time == s.drain;
    s.advance(time);
  }
  const Tag tag = s.events.top().tag;
  s.events.pop();
  return Completion{tag, now()};
}

Duration Engine::now() const { return seconds(state_->now); }

ResourceUse Engine::use(ResourceId id) const {
  const State& s = *state_;
  return id < std::ssize(s.slots) && s.slots[id] >= 0 ? s.links[s.slots[id]].use : ResourceUse();
}

std::optional<ResourceId> Engine::bottleneck() const {
  std::optional<ResourceId> worst;
  Duration longest;
  for (const Link& link : state_->links) {
    if (link.use.bounding > longest * (1 + 1e-9)) {
      longest = link.use.bounding;
      worst = link.id;
    }
  }
  return worst;
}

void Engine::record_utilisation(Trace* trace) { state_->trace = trace; }

}  // namespace fabricast
