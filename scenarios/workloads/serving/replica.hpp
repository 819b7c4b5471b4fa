#pragma once

#include <array>
#include <vector>

#include "scenarios/workloads/serving/step_cost.hpp"

namespace fabricast {

/// The requests that one replica serves.
struct ReplicaLoad {
  /// With this replica's own clients, or the arrival rate of the whole deployment.
  Workload workload;
  int requests = 0;
  /// Attention ranks to simulate. Where they all do the same, one stands for all of them.
  int ranks = 1;
};

/// Steps whose fullest rank has about the same number of tokens.
struct StepClass {
  double steps = 0;
  /// Summed over the steps, and the split over their stages too.
  double tokens = 0;
  TimeSplit split;
  Duration prefill_attention;
};

struct ReplicaRun {
  std::vector<ServedRequest> requests;
  /// From the first request to the last token, and the part of that with a step in flight.
  Duration length;
  Duration busy;
  /// By octave of tokens.
  std::array<StepClass, 32> classes;
  int evictions = 0;
  bool cache_was_full = false;
};

struct ReplicaOptions {
  Trace* trace = nullptr;
  /// Whether to jump over runs of decode steps in which no request comes or goes.
  bool skip_steady_steps = true;
};

/// Simulates clients, schedulers and pipeline stages, event by event.
ReplicaRun run_replica(const ServingSetup& setup, const EngineCosts& costs,
                       const MemoryPlan& memory, StepCosts& steps, const ReplicaLoad& load,
                       const ReplicaOptions& options = {});

}  // namespace fabricast
