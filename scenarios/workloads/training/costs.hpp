#pragma once

#include "scenarios/workloads/training/partition.hpp"
#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// The kernels of one block for one micro-batch.
struct BlockTimes {
  Duration forward;
  /// What the job's recomputation runs again, for a block of a layer.
  Duration recompute;
  /// The backward pass ends with two GEMMs of the block's first matrix, which a collective can run
  /// beside: one for the gradient of its input, and one for that of its weights.
  Duration backward_before;
  Duration input_gradient;
  Duration weight_gradient;
};

/// What a trainer's kernels and launches take on one GPU and its host.
class TrainingCosts {
 public:
  /// `whole` must outlive this.
  TrainingCosts(const FabricSpec& fabric, const Parameters& parameters, const Partition& whole);

  [[nodiscard]] BlockTimes block(const TrainedBlock& block, const MicroBatches& batches) const;
  /// Adam's update of so many parameters.
  [[nodiscard]] Duration optimiser(double parameters) const;
  /// The host's time for one layer's forward pass.
  [[nodiscard]] Duration launch() const { return launch_; }

 private:
  [[nodiscard]] Duration multiply(Gemm matrix, double tokens) const;
  [[nodiscard]] Duration adapter(const Gemm& matrix, double tokens) const;
  [[nodiscard]] Duration attention(const TrainedBlock& block, double tokens) const;

  const Partition* whole_;
  double sustained_;
  KernelModel kernels_;
  double throttling_;
  double activation_passes_ = 0;
  double gradient_passes_ = 0;
  double gathered_passes_ = 0;
  double optimiser_passes_ = 0;
  double fp8_passes_ = 0;
  double attention_speed_ = 1;
  Duration launch_;
};

}  // namespace fabricast
