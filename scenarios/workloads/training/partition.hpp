#pragma once

#include <string>
#include <vector>

#include "scenarios/workloads/models/model.hpp"
#include "scenarios/workloads/training/job.hpp"

// How a job divides a model among its GPUs, and the memory that each then needs.
namespace fabricast {

/// One GPU's share of a residual block, the embedding or the output head.
struct TrainedBlock {
  LayerShard shard;
  double parameters = 0;
  /// The parameters that get gradients: all of them, or LoRA's adapters.
  double trained = 0;
  /// For each token: what the backward pass needs, apart from any attention scores.
  Bytes activations;
  /// The scores that attention forms for each token; zero where its kernel never stores them.
  double scores = 0;
};

/// A layer, the embedding or the output head, which FSDP gathers as one piece.
struct TrainedUnit {
  std::string name;
  bool is_layer = false;
  /// Positions in Partition::blocks.
  std::vector<int> blocks;
  double parameters = 0;
  double trained = 0;
};

struct TrainingStage {
  std::vector<TrainedUnit> units;
  /// With `tp` varying fastest.
  GpuList gpus;
};

/// How one data-parallel rank gets through its share of the batch.
struct MicroBatches {
  int count = 1;
  /// The mean, and the most in any one.
  double tokens = 0;
  double most_tokens = 0;
  Recompute recompute = Recompute::none;
  /// Whether FSDP sums whole gradients on each GPU, and reduces only the last micro-batch's.
  bool holds_gradients = false;
};

/// The peak on one GPU.
struct TrainingMemory {
  Bytes weights;
  Bytes gradients;
  Bytes optimiser;
  Bytes activations;
  /// Gathered layers, the CUDA context and the libraries' buffers.
  Bytes buffers;

  [[nodiscard]] Bytes total() const {
    return weights + gradients + optimiser + activations + buffers;
  }
};

struct Partition {
  /// `tp` times `pp` must divide the number of GPUs, and each stage must get a layer.
  Partition(const Model& model, TrainingJob given, const GpuList& gpus);

  /// Whether there are several ranks, and they shard at least what `least` does.
  [[nodiscard]] bool shards(Strategy least) const { return ranks > 1 && job.strategy >= least; }
  /// Whether it has experts or recurrent layers, which no measured run has.
  [[nodiscard]] bool has_unmeasured_layers() const;
  /// The sequences of the rank that has the most; a short last one counts as whole.
  [[nodiscard]] int sequences() const;
  /// That rank's share in `count` micro-batches, which is at most `sequences()`.
  [[nodiscard]] MicroBatches split(int count, Recompute recompute) const;
  /// Of the stage that needs the most.
  [[nodiscard]] TrainingMemory memory(const MicroBatches& batches) const;

  TrainingJob job;
  const Trainer* trainer;
  /// Data-parallel ones.
  int ranks;
  /// What passes from layer to layer for each token, whole and as one GPU keeps it.
  Bytes hidden_state;
  Bytes kept_state;
  std::vector<TrainedBlock> blocks;
  std::vector<TrainingStage> stages;
};

}  // namespace fabricast
