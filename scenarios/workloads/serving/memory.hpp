#pragma once

#include "scenarios/workloads/serving/budgets.hpp"

namespace fabricast {

/// The memory of the GPU that can cache the fewest tokens, and the budgets that go with it.
struct MemoryPlan {
  int stage = 0;
  Bytes total;
  Bytes weights;
  /// The CUDA context, graphs, library buffers and a step's activations.
  Bytes reserve;
  Bytes kv_cache;
  /// What the longest request needs of it.
  Bytes one_request;
  CacheUse cache;
  Budgets budgets;
  /// The tokens in which the prefix cache finds its hits; zero without one.
  int prefix_block = 0;
  /// How many requests of mean length one attention rank can hold to their last token.
  double requests = 0;
};

/// Throws DoesNotFit, saying by how much and what would fit.
MemoryPlan plan_memory(const Fabric& fabric, const ServingSetup& setup, const Workload& workload);

}  // namespace fabricast
