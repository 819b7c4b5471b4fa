#pragma once

#include <string>

#include "collectives/collective_curve.hpp"
#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

enum class Strategy { ddp, fsdp };
inline constexpr EnumNames<Strategy, 2> strategy_names{"strategy", {"ddp", "fsdp"}};

inline constexpr int most_batch_tokens = 1 << 30;
inline constexpr int most_sequence_tokens = 1 << 24;

/// One optimiser step in bf16 with Adam, on all GPUs of a fabric.
struct TrainingJob {
  Strategy strategy = Strategy::fsdp;
  int tp = 1;
  /// Of all GPUs together.
  int batch_tokens = 0;
  int sequence = 0;
};

/// How one data-parallel rank gets through its share of the batch.
struct MicroBatches {
  int count = 1;
  double tokens = 0;
  /// Whether the backward pass recomputes each layer in place of keeping its activations.
  bool recompute = false;
  /// The peak on one GPU.
  Bytes memory;
};

struct TrainingStep {
  Duration time;
  double tok_s = 0;
  /// The part of the step that compute does not hide.
  double communication_share = 0;
  int data_parallel = 1;
  /// With `tp` varying fastest.
  GpuList gpus;
  MicroBatches micro_batches;
  /// What limits the collectives that take the most time, or the kernels if they are nearly hidden.
  Bottleneck bottleneck;
  /// Assumed, since no measured training run backs them.
  ErrorTerms terms;
  Warnings warnings;
};

/// Replays the step on the engine, with or without recomputation, whichever fits and is faster.
/// Throws DoesNotFit, or an InputError at `tp_place` for a `tp` that cannot split the job.
TrainingStep train_step(const CollectiveCache& collectives, const Model& model,
                        const TrainingJob& job, const std::string& tp_place = "--tp");

}  // namespace fabricast
