#pragma once

#include <span>
#include <vector>

#include "scenarios/workloads/serving/budgets.hpp"
#include "scenarios/workloads/serving/exchanges.hpp"
#include "scenarios/workloads/serving/time_table.hpp"

namespace fabricast {

/// One step of a micro-batch through the pipeline.
struct PipelineStep {
  std::vector<Duration> stages;
  /// Summed over the stages.
  TimeSplit split;
  /// The part of the split's attention that is for prompts.
  Duration prefill_attention;
  /// The kernels of all layers of each of the model's kinds.
  std::vector<Duration> kinds;
  /// Of the attention rank with the most.
  double tokens = 0;
};

/// A simulated collective, and the GPU time that steps spent in collectives like it.
struct CollectiveUse {
  const CollectiveResult* result = nullptr;
  Duration time;
};

/// The time of a step from its kernels, collectives and CPU work. It tabulates what depends on the
/// token count alone as that is needed, so one object serves one thread.
class StepCosts {
 public:
  /// `setup` and the exchanges' curves must outlive it.
  StepCosts(const ServingSetup& setup, const Budgets& budgets, const KernelModel& kernels,
            std::vector<StageExchanges> exchanges);
  /// Its tables refer to it.
  StepCosts(const StepCosts&) = delete;
  StepCosts& operator=(const StepCosts&) = delete;

  /// `batches` has one for each attention rank, or a single one that they all have.
  void time(std::span<const Batch> batches, PipelineStep& step);
  /// How a step with so many tokens on its fullest rank spends `time` in collectives.
  [[nodiscard]] std::vector<CollectiveUse> collectives_of(double tokens, Duration time) const;
  /// The share of such a step's GEMM time that arithmetic takes, and not reading the weights.
  [[nodiscard]] double arithmetic_share(double tokens) const;

 private:
  struct Kind {
    TimeTable dense;
    TimeTable routed;
    /// Of one such layer in the step being timed.
    TimeSplit time;
  };
  struct Stage {
    TimeTable by_tokens;
    TimeTable by_routed;
  };

  [[nodiscard]] TimeSplit dense_kernels(const LayerShard& layer, double tokens) const;
  [[nodiscard]] TimeSplit sampling(double sequences) const;
  void time_attention(std::span<const Batch> batches, PipelineStep& step);
  [[nodiscard]] bool runs_eagerly(std::span<const Batch> batches) const;

  const ServingSetup& setup_;
  Budgets budgets_;
  KernelModel kernels_;
  std::vector<StageExchanges> exchanges_;
  std::vector<Kind> kinds_;
  std::vector<Stage> stages_;
  TimeTable sampling_;
};

}  // namespace fabricast
