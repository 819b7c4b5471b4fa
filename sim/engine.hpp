#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/quantity.hpp"

namespace fabricast {

using ResourceId = int;
using PathId = int;
/// The caller's own name for a task, handed back when the task finishes.
using Tag = std::uint64_t;

/// Anything that saturates.
struct Resource {
  std::string name;
  Rate capacity;
};

/// A flow at rate r takes `weight` times r of the resource.
struct Usage {
  ResourceId resource = 0;
  double weight = 1;
};

struct Completion {
  Tag tag = 0;
  Duration time;
};

/// What one resource has done so far.
struct ResourceUse {
  /// Weighted bytes.
  Bytes carried;
  /// Summed over flows: the time during which this resource set the flow's rate.
  Duration bounding;
};

class Trace;

/// The discrete-event engine. Transfers are fluid flows that share resources max-min fairly.
/// The caller starts tasks as their turn comes and asks for the next completion, so memory follows
/// what is in flight. Ties come out in a stable order.
class Engine {
 public:
  /// `resources` take the ids from 0 up, and must outlive the engine. Making an engine is cheap.
  explicit Engine(std::span<const Resource> resources);
  ~Engine();

  /// A resource of this run alone, such as a channel's copy rate.
  ResourceId add_resource(Resource resource);
  [[nodiscard]] const Resource& resource(ResourceId id) const;
  [[nodiscard]] int resource_count() const;

  /// What transfers cross. A resource listed twice has its weights added. `latency` passes between
  /// a transfer's last byte leaving and its completion.
  PathId add_path(std::span<const Usage> usage, Duration latency);

  /// Starts now. A transfer of no bytes takes its path's latency.
  void start_transfer(PathId path, Bytes size, Tag tag);
  void start_delay(Duration length, Tag tag);

  /// Advances to the next completion. Empty when nothing is in flight.
  std::optional<Completion> next();
  [[nodiscard]] Duration now() const;

  /// Complete once nothing is in flight.
  [[nodiscard]] ResourceUse use(ResourceId id) const;
  /// The resource that bounded flows for longest; empty if no bytes moved.
  [[nodiscard]] std::optional<ResourceId> bottleneck() const;

  /// From now on, writes a utilisation counter for each resource in use. Null stops it.
  void record_utilisation(Trace* trace);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
