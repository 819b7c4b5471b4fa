#pragma once

#include "scenarios/workloads/training/partition.hpp"
#include "scenarios/workloads/training/step_graph.hpp"

namespace fabricast {

/// The tasks of one optimiser step, in the order in which the trainer issues them. Stages take
/// their micro-batches one forward, one backward (1F1B). `collectives` and `whole` must outlive the
/// graph.
StepGraph schedule_step(const CollectiveCache& collectives, const Parameters& parameters,
                        const Partition& whole, const MicroBatches& batches);

}  // namespace fabricast
