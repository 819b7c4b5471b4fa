#pragma once

#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// What a step of one scheduler may hold.
struct Budgets {
  int tokens = 0;
  int sequences = 0;
  /// The largest steps that replay from CUDA graphs: with prompt tokens, and with decodes alone.
  int graphed_tokens = 0;
  int graphed_sequences = 0;
};

/// The user's budgets, or the engine's. One attention rank can expect `running` requests at once,
/// and has room for `cached_tokens`.
Budgets budgets_for(const ServingSetup& setup, const GpuPart& gpu, const Workload& workload,
                    double running, double cached_tokens);

/// The user's `memory_fraction`, or the engine's.
double memory_fraction_for(const ServingSetup& setup, const GpuPart& gpu, const Budgets& budgets);

}  // namespace fabricast
