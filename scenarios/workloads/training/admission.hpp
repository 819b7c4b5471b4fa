#pragma once

#include "scenarios/workloads/training/partition.hpp"
#include "topologies/graph/fabric.hpp"

// Whether a job can run at all, and in which micro-batches.
namespace fabricast {

/// The job's GPUs. Throws an InputError if its layout, batch or precision cannot be had: at
/// `place`, or without one at the flag that is wrong.
GpuList admitted_gpus(const Fabric& fabric, const Model& model, const TrainingJob& job,
                      const std::string& place);

/// The ways through the batch that fit and may be the fastest. Throws DoesNotFit for none.
std::vector<MicroBatches> ways_that_fit(const Fabric& fabric, const Model& model,
                                        const Partition& whole, const std::string& place);

/// What the user should know about a job that runs.
Warnings training_caveats(const Fabric& fabric, const Model& model, const Partition& whole,
                          Bytes memory);

/// Whether the parameters were fitted to runs on this GPU's architecture.
bool has_training_runs(const GpuPart& gpu, const Parameters& parameters);

}  // namespace fabricast
