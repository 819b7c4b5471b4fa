#pragma once

#include <vector>

#include "scenarios/workloads/serving/service.hpp"

namespace fabricast {

/// Workers of one shape.
struct Pool {
  ServingSetup setup;
  MemoryPlan memory;
};

/// Shares a workload out. Without a router, each replica has clients of its own, and replicas that
/// would do the same are folded into one service. `prefill` may be null. The arguments must outlive
/// the result. Throws an InputError for a run that is too long to simulate.
std::vector<Service> plan_services(const Pool& decode, const Pool* prefill,
                                   const Workload& workload, const CollectiveCache& collectives,
                                   const Parameters& parameters);

/// The same workers with every request queued at once, which shows what they can serve.
Service flat_out(const Service& service);

}  // namespace fabricast
