#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/parallel.hpp"
#include "scenarios/workloads/serving/worker.hpp"

namespace fabricast {

/// A worker to run, and afterwards what it did. The setup and the memory must outlive it.
struct Member {
  const ServingSetup* setup = nullptr;
  const MemoryPlan* memory = nullptr;
  int replica = 0;
  /// Attention ranks to simulate. Where they all do the same, one stands for all of them.
  int ranks = 1;
  /// Shared by members whose collectives take as long.
  std::shared_ptr<StepCosts> steps;
  WorkerRecord record;
};

/// Clients, and the workers behind the router that takes their requests.
struct Service {
  /// With this service's own clients, or the arrival rate of the whole deployment.
  Workload workload;
  int count = 0;
  /// How many real requests each simulated one stands for.
  int copies = 1;
  /// Without prefill workers, the decode workers do both.
  std::vector<Member> decode;
  std::vector<Member> prefill;

  std::vector<ServedRequest> requests;
  /// From the first request to the last token.
  Duration length;
  /// Summed over the requests: from the end of prefill until the KV cache has arrived.
  Duration transferring;
};

struct RunOptions {
  Trace* trace = nullptr;
  Progress progress;
  /// Whether to jump over runs of decode steps in which no request comes or goes.
  bool skip_steady_steps = true;
};

/// Runs the services on one clock until every request is complete. KV transfers are flows on the
/// fabric's `resources`; the result is the share of the time that they keep each one busy.
std::vector<double> run_services(const Fabric& fabric, std::span<const Resource> resources,
                                 std::span<Service> services, const RunOptions& options = {});

}  // namespace fabricast
