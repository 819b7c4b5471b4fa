#pragma once

#include <vector>

#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/replica.hpp"

namespace fabricast {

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
