#pragma once

#include <vector>

#include "collectives/collective_curve.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// The replicas and stages that run at the same time, and so share links.
struct Activity {
  int replicas = 1;
  int stages = 1;
};

/// A collective that a stage runs in every step.
struct Exchange {
  const CollectiveCurve* curve = nullptr;
  /// For each token or sequence.
  Bytes size;
  double times = 0;
};

/// A stage's collectives, by the count that their size follows.
struct StageExchanges {
  /// The tokens of the fullest attention rank.
  std::vector<Exchange> by_tokens;
  /// The tokens of all attention ranks, on their way to the experts and back.
  std::vector<Exchange> by_routed;
  /// The sequences that sample a token.
  std::vector<Exchange> by_sampled;
};

/// One for each pipeline stage. Their curves belong to `collectives`.
std::vector<StageExchanges> plan_exchanges(const ServingSetup& setup,
                                           const CollectiveCache& collectives,
                                           const Activity& activity);

}  // namespace fabricast
