#pragma once

#include <memory>
#include <optional>

#include "collectives/communicator.hpp"

namespace fabricast {

/// One operation's time against size, simulated at a few sizes as they are needed and interpolated
/// between them. Safe to share between threads; results do not depend on the order of calls.
class CollectiveCurve {
 public:
  CollectiveCurve(Communicator communicator, Operation operation);
  ~CollectiveCurve();

  /// Takes nanoseconds once the neighbouring sizes are known. Of one group, or else the slowest.
  [[nodiscard]] Duration time(Bytes size, std::optional<int> group = {}) const;
  /// The simulated run nearest to `size`, for its algorithm, bottleneck and warnings.
  [[nodiscard]] const CollectiveResult& nearest(Bytes size) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The curves of one fabric, each made once. Safe to share between threads.
class CollectiveCache {
 public:
  explicit CollectiveCache(Fabric fabric);
  ~CollectiveCache();

  [[nodiscard]] const Fabric& fabric() const;
  /// Lives as long as the cache.
  [[nodiscard]] const CollectiveCurve& curve(const std::vector<GpuList>& groups,
                                             const CollectiveSettings& settings,
                                             Operation operation) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
