#pragma once

#include <vector>

#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/service.hpp"

namespace fabricast {

MemoryUse memory_use(const ServingSetup& setup, const MemoryPlan& plan);

/// Throughput, latencies, power and warnings of the whole run. Its time shares and bottleneck are
/// those of the busiest decode worker, whose service comes first.
Prediction summarise(const std::vector<Service>& services);

/// For a run under arrivals, given what the `slowest` service does `flat_out`, from a full queue.
void add_arrivals(const Fabric& fabric, const Service& slowest, const Service& flat_out,
                  Prediction& prediction);

}  // namespace fabricast
