#pragma once

#include <memory>
#include <span>
#include <vector>

#include "scenarios/workloads/kernels/power.hpp"
#include "scenarios/workloads/serving/budgets.hpp"
#include "scenarios/workloads/serving/exchanges.hpp"
#include "scenarios/workloads/serving/time_table.hpp"

namespace fabricast {

/// What `--explain` shows of a step besides its split, summed over the stages.
struct StepDetails {
  /// The kernels of all layers of each of the model's kinds.
  std::vector<Duration> kinds;
  Duration drafting;
  Duration context_parallel;
  /// What a power limit adds.
  Duration throttled;
  /// The joules that one GPU of each stage uses above idle.
  double energy = 0;

  void add(const StepDetails& other, double times);
};

struct GpuModels {
  KernelModel kernels;
  PowerModel power;
};

/// One step of a micro-batch through the pipeline.
struct PipelineStep {
  std::vector<Duration> stages;
  /// Summed over the stages.
  TimeSplit split;
  /// The part of the split's attention that is for prompts.
  Duration prefill_attention;
  StepDetails details;
  /// Of the attention rank with the most.
  double tokens = 0;
};

/// A simulated collective, and the GPU time that steps spent in collectives like it.
struct CollectiveUse {
  const CollectiveResult* result = nullptr;
  Duration time;
  /// In one step.
  Bytes bytes;
};

/// The time of a step from its kernels, collectives and CPU work. It tabulates what depends on the
/// token count alone as that is needed, so one object serves one thread.
class StepCosts {
 public:
  /// `setup` and the exchanges' curves must outlive it.
  StepCosts(const ServingSetup& setup, const Budgets& budgets, const GpuModels& gpu,
            std::vector<StageExchanges> exchanges);
  /// Its tables refer to it.
  StepCosts(const StepCosts&) = delete;
  StepCosts& operator=(const StepCosts&) = delete;

  /// For the setup's drafter.
  void add_drafter(std::vector<StageExchanges> exchanges);
  /// Stretches the part of collectives that moves bytes, for links that others also use.
  void set_contention(double slowdown) { contention_ = slowdown; }
  [[nodiscard]] const std::vector<StageExchanges>& exchanges() const { return exchanges_; }
  [[nodiscard]] Power idle_power() const { return power_.idle(); }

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
    TimeTable by_decoded;
    TimeTable by_earlier;
    /// What the CPU takes to launch its kernels one by one.
    Duration launches;
  };
  /// Of the attention rank with the most, except `routed`, which is of them all.
  struct Counts {
    double tokens = 0;
    double routed = 0;
    double sampled = 0;
    double sequences = 0;
    double context = 0;
    double decoded = 0;
    double earlier = 0;
    bool eager = false;
  };

  [[nodiscard]] TimeSplit dense_kernels(const LayerShard& layer, double tokens) const;
  [[nodiscard]] TimeSplit sampling(double sequences) const;
  void time_attention(std::span<const Batch> batches, PipelineStep& step);
  [[nodiscard]] Counts count(std::span<const Batch> batches) const;
  [[nodiscard]] Duration gemm_time(double tokens) const;
  void time_kinds(std::span<const Batch> batches, const Counts& counts, PipelineStep& step);
  TimeSplit stage_work(int stage, const Counts& counts, PipelineStep& step);
  TimeSplit drafting(std::span<const Batch> batches);
  Duration limit_power(TimeSplit& work, Duration waiting, double arithmetic,
                       StepDetails& details) const;

  const ServingSetup& setup_;
  Budgets budgets_;
  KernelModel kernels_;
  PowerModel power_;
  std::vector<StageExchanges> exchanges_;
  std::vector<Kind> kinds_;
  std::vector<Stage> stages_;
  TimeTable sampling_;
  /// What the whole model's GEMMs take for each token of a large step.
  Duration arithmetic_per_token_;
  double contention_ = 1;
  std::unique_ptr<StepCosts> drafter_;
  std::vector<Batch> drafts_;
  PipelineStep draft_step_;
};

}  // namespace fabricast
