#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "collectives/collective_curve.hpp"
#include "sim/replay/countdown.hpp"

namespace fabricast {

/// What a task of a training step does: kernels, the host's launches, or a kind of collective.
enum class StepActivity {
  forward,
  recompute,
  backward,
  optimiser,
  launch,
  tensor,
  gradients,
  weights,
  pipeline
};
inline constexpr EnumNames<StepActivity, 9> activity_names{
    "activity",
    {"forward", "recompute", "backward", "optimiser", "launch", "tensor-parallel", "gradients",
     "weights", "pipeline"}};

/// A time for each activity.
struct ActivityTimes {
  std::array<Duration, activity_names.names.size()> times;

  Duration& operator[](StepActivity activity) {
    return times.at(static_cast<std::size_t>(activity));
  }
  Duration operator[](StepActivity activity) const {
    return times.at(static_cast<std::size_t>(activity));
  }
  [[nodiscard]] Duration kernels() const;
  [[nodiscard]] Duration collectives() const;
};

/// Kernels, launches and collectives that wait for one another. One GPU stands for each pipeline
/// stage. A collective alone takes the time of its curve. Those that overlap share the fabric's
/// resources, and each takes a share of its stage's GPU from the kernels.
class StepGraph {
 public:
  using TaskId = int;
  /// Tasks that must finish first. Empty entries are ignored.
  using After = std::initializer_list<std::optional<TaskId>>;

  struct Label {
    StepActivity activity = StepActivity::forward;
    int stage = 0;
    int micro_batch = 0;
    /// Must outlive the graph.
    std::string_view unit;
  };
  /// Factors on the times of tasks, to see what a step would take without them or with slower ones.
  struct Stretch {
    double collectives = 1;
    double launches = 1;
  };

  /// `overlap_loss` is the share of a GPU that a collective takes.
  StepGraph(Fabric fabric, int stages, double overlap_loss);

  /// Kernels or a launch.
  TaskId add_work(const Label& label, Duration length, After after);
  /// `curve` must outlive the graph.
  TaskId add_collective(const Label& label, const CollectiveCurve& curve, Bytes size, After after);
  void add_dependency(TaskId task, TaskId earlier) { dependencies_.push_back({task, earlier}); }

  /// Until the last task is done.
  [[nodiscard]] Duration replay(Stretch stretch, Trace* trace = nullptr) const;
  /// For each stage, what its tasks would take if each ran alone.
  [[nodiscard]] const std::vector<ActivityTimes>& busy() const { return busy_; }
  /// What limits the collectives that take the most time; none without any.
  [[nodiscard]] Bottleneck bottleneck() const;
  /// The shares of the collectives' time.
  [[nodiscard]] MechanismShares mechanisms() const;
  [[nodiscard]] Warnings warnings() const;

 private:
  /// The collectives of one curve and size, which all load the fabric alike.
  struct Exchange {
    const CollectiveCurve* curve = nullptr;
    Bytes size;
    int stage = 0;
    Duration alone;
    int count = 0;
  };
  struct Task {
    Label label;
    Duration alone;
    /// A position in `exchanges_`, for a collective.
    int exchange = -1;
  };
  TaskId add(const Task& task, After after);
  /// One for each stage's kernels, and then one for each exchange.
  std::vector<PathId> add_paths(Engine& engine, bool with_collectives) const;

  Fabric fabric_;
  double overlap_loss_;
  std::vector<ActivityTimes> busy_;
  std::vector<Exchange> exchanges_;
  std::vector<Task> tasks_;
  std::vector<Dependency> dependencies_;
};

}  // namespace fabricast
