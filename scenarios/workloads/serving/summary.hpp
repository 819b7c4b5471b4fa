#pragma once

#include <vector>

#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/worker.hpp"

namespace fabricast {

/// The requests that one replica serves.
struct ReplicaLoad {
  /// With this replica's own clients, or the arrival rate of the whole deployment.
  Workload workload;
  int requests = 0;
  /// Attention ranks to simulate.
  int ranks = 1;
};

struct ReplicaRun : WorkerRecord {
  std::vector<ServedRequest> requests;
};

/// Replicas that have the same load, and the run that stands for them.
struct ReplicaKind {
  ReplicaLoad load;
  int replicas = 1;
  /// How many real requests each simulated one stands for.
  int copies = 1;
  ReplicaRun run;
};

/// Throughput, latencies, time shares, the bottleneck and warnings. The busiest kind comes first.
Prediction summarise(const Fabric& fabric, const ServingSetup& setup, const StepCosts& steps,
                     const std::vector<ReplicaKind>& kinds);

/// For a run under arrivals, given what one replica does `flat_out`, from a full queue.
void add_arrivals(const Fabric& fabric, const ReplicaKind& busiest, const ReplicaRun& flat_out,
                  Prediction& prediction);

}  // namespace fabricast
