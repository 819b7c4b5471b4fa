#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/collective_curve.hpp"
#include "sim/replay/countdown.hpp"

namespace fabricast {

/// Kernels and collectives that wait for one another. A collective alone takes the time of its
/// curve; those that overlap share the fabric's resources and slow each other.
class StepGraph {
 public:
  using TaskId = int;
  /// Tasks that must finish first. Empty entries are ignored.
  using After = std::vector<std::optional<TaskId>>;

  TaskId add_compute(Duration length, const After& after);
  /// `curve` must outlive the graph.
  TaskId add_collective(const CollectiveCurve& curve, Bytes size, const After& after);

  /// Until the last task is done.
  [[nodiscard]] Duration replay(const Fabric& fabric) const;
  [[nodiscard]] Duration compute_time() const;
  /// What limits the collectives that take the most time; none without any.
  [[nodiscard]] Bottleneck bottleneck() const;
  [[nodiscard]] Warnings warnings() const;

 private:
  struct Task {
    Duration alone;
    /// Null for compute.
    const CollectiveResult* collective = nullptr;
    Bytes size;
  };
  TaskId add(const Task& task, const After& after);

  std::vector<Task> tasks_;
  std::vector<Dependency> dependencies_;
};

}  // namespace fabricast
