#pragma once

#include <string>

#include "scenarios/workloads/training/partition.hpp"
#include "scenarios/workloads/training/step_graph.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {

struct TrainingStep {
  Duration time;
  double tok_s = 0;
  /// The part of the step that compute does not hide.
  double communication_share = 0;
  int data_parallel = 1;
  /// With `tp` varying fastest and `pp` slowest.
  GpuList gpus;
  MicroBatches micro_batches;
  TrainingMemory memory;
  /// What each activity would take alone, on the stage whose kernels take longest.
  ActivityTimes busy;
  /// What that stage waits for the host, and for other stages. With its kernels and the exposed
  /// communication, these make up the step.
  Duration host_wait;
  Duration bubble;
  /// What limits the collectives that take the most time, or the kernels if they are nearly hidden.
  Bottleneck bottleneck;
  /// Of `tok_s`, and the same by what sizes them.
  ErrorTerms terms;
  ErrorSources errors;
  Warnings warnings;
};

/// Replays the step on the engine. Where the job leaves micro-batches or recomputation open, the
/// fastest choice that fits is taken. Throws DoesNotFit, or an InputError for a job that the model
/// or the fabric cannot take: at `place`, or without one at the flag that is wrong.
TrainingStep train_step(const CollectiveCache& collectives, const Model& model,
                        const TrainingJob& job, const std::string& place = "");

struct TrainingOptions {
  std::string place;
  /// For kernels and trainers, in place of the fabric's.
  const Parameters* parameters = nullptr;
  Trace* trace = nullptr;
};
TrainingStep simulate_training(const CollectiveCache& collectives, const Model& model,
                               const TrainingJob& job, const TrainingOptions& options);

}  // namespace fabricast
