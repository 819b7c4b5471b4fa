#pragma once

#include <algorithm>

#include "scenarios/workloads/serving/engines.hpp"

namespace fabricast {

/// The KV cache of one attention rank, counted in tokens that every layer keeps.
struct KvCache {
  double capacity = 0;
  /// Layers with a sliding window keep only its length.
  double sliding_layers = 0;
  double window = 0;

  /// What `sequences` of about equal length take, with `tokens` in all.
  [[nodiscard]] double taken_by(double tokens, double sequences) const {
    return tokens - sliding_layers * std::max(0.0, tokens - sequences * window);
  }
  [[nodiscard]] bool holds(double tokens, double sequences) const {
    return taken_by(tokens, sequences) <= capacity;
  }
};

/// The memory of the GPU that can cache the fewest tokens, and the budgets that go with it.
struct MemoryPlan {
  Bytes total;
  Bytes weights;
  /// The CUDA context, graphs, library buffers and a step's activations.
  Bytes reserve;
  Bytes kv_cache;
  /// What the longest request needs of it.
  Bytes one_request;
  KvCache cache;
  Budgets budgets;
  /// How many requests of mean length one attention rank can hold to their last token.
  double requests = 0;
};

/// Throws DoesNotFit, saying by how much and what would fit.
MemoryPlan plan_memory(const Fabric& fabric, const ServingSetup& setup, const Workload& workload,
                       const EngineCosts& costs);

}  // namespace fabricast
