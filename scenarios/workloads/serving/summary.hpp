#pragma once

#include <memory>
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

/// Replicas that have the same load and equally fast collectives, and the run that stands for them.
struct ReplicaKind {
  ReplicaLoad load;
  /// How many real requests each simulated one stands for.
  int copies = 1;
  std::vector<StageExchanges> exchanges;
  std::shared_ptr<StepCosts> steps;
  ReplicaRun run;
};

MemoryUse memory_use(const ServingSetup& setup, const MemoryPlan& plan);

/// Throughput, latencies, time shares, the bottleneck and warnings. The slowest kind comes first.
Prediction summarise(const Fabric& fabric, const ServingSetup& setup, const MemoryPlan& memory,
                     const std::vector<ReplicaKind>& kinds);

/// For a run under arrivals, given what one replica does `flat_out`, from a full queue.
void add_arrivals(const Fabric& fabric, const ReplicaKind& slowest, const ReplicaRun& flat_out,
                  Prediction& prediction);

}  // namespace fabricast
