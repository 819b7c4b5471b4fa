#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collectives/collective_curve.hpp"
#include "scenarios/workloads/serving/scheduler.hpp"
#include "scenarios/workloads/serving/shard.hpp"

namespace fabricast {

/// GPU time by what it is spent on.
struct TimeSplit {
  Duration gemm;
  Duration attention;
  Duration collective_latency;
  Duration collective_bandwidth;
  /// Small kernels, and waiting for the CPU.
  Duration overhead;

  void add(const TimeSplit& other, double times) {
    gemm += other.gemm * times;
    attention += other.attention * times;
    collective_latency += other.collective_latency * times;
    collective_bandwidth += other.collective_bandwidth * times;
    overhead += other.overhead * times;
  }
  [[nodiscard]] Duration collectives() const { return collective_latency + collective_bandwidth; }
  [[nodiscard]] Duration total() const { return gemm + attention + collectives() + overhead; }
};

/// One step of a micro-batch through the pipeline.
struct PipelineStep {
  std::vector<Duration> stages;
  /// Summed over the stages.
  TimeSplit split;
  /// The part of the split's attention that is for prompts.
  Duration prefill_attention;
  /// Of the attention rank with the most.
  double tokens = 0;
};

/// A simulated collective, and the GPU time that steps spent in collectives like it.
struct CollectiveUse {
  const CollectiveResult* result = nullptr;
  Duration time;
};

/// The replicas and stages that run at the same time, and so share links.
struct Activity {
  int replicas = 1;
  int stages = 1;
};

/// The time of a step from its kernels, collectives and CPU work. It tabulates what depends on the
/// token count alone as that is needed, so one object serves one thread.
class StepCosts {
 public:
  /// `setup` and `collectives` must outlive it.
  StepCosts(const ServingSetup& setup, const EngineCosts& costs, const Parameters& parameters,
            const CollectiveCache& collectives, const Activity& activity);

  /// `batches` has one for each attention rank, or a single one that they all have.
  void time(std::span<const Batch> batches, PipelineStep& step);
  /// How a step with so many tokens on its fullest rank spends `time` in collectives.
  [[nodiscard]] std::vector<CollectiveUse> collectives_of(double tokens, Duration time) const;
  /// The share of such a step's GEMM time that arithmetic takes, and not reading the weights.
  [[nodiscard]] double arithmetic_share(double tokens) const;

 private:
  /// The parts of a step, each a function of one count.
  enum Part : std::uint8_t { dense, routed, boundary, head, part_count };
  struct Exchange {
    const CollectiveCurve* curve = nullptr;
    /// For each token or sequence.
    Bytes size;
    /// In each layer, boundary or step.
    double times = 0;
  };

  void plan_exchanges(const CollectiveCache& collectives, const Activity& activity);
  [[nodiscard]] TimeSplit layer_kernels(double tokens) const;
  [[nodiscard]] TimeSplit evaluate(Part part, double count) const;
  const TimeSplit& node(Part part, std::uint32_t index);
  void add_part(Part part, double count, double times, TimeSplit& sum);
  [[nodiscard]] Duration attention(const Batch& batch) const;

  const ServingSetup& setup_;
  EngineProfile engine_;
  EngineCosts costs_;
  KernelModel kernels_;
  Shard shard_;
  std::array<std::vector<Exchange>, part_count> exchanges_;
  std::array<std::vector<std::optional<TimeSplit>>, part_count> tables_;
};

}  // namespace fabricast
