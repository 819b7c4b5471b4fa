#pragma once

#include <algorithm>
#include <vector>

#include "scenarios/workloads/serving/worker.hpp"

namespace fabricast {

/// Chooses among the attention ranks of several workers, each of which has its own KV cache.
class RequestRouter {
 public:
  struct Target {
    int worker = 0;
    int rank = 0;
    /// Requests sent to it that it has not finished with.
    int load = 0;
  };

  std::vector<Target> targets;

  /// The target with the least load; ties go round in turn.
  int least_loaded() {
    std::size_t best = (last_ + 1) % targets.size();
    for (std::size_t step = 2; step <= targets.size(); ++step) {
      const std::size_t other = (last_ + step) % targets.size();
      best = targets[other].load < targets[best].load ? other : best;
    }
    last_ = best;
    return static_cast<int>(best);
  }

  /// SGLang's rule: the longest cached prefix if that is over 0.3 of the prompt, unless loads
  /// differ by both 64 requests and 1.5 times. A longer match wins, and then a lower load.
  int best_cached(const ServedRequest& request, const std::vector<ServingWorker>& workers) {
    const auto [least, most] = std::ranges::minmax(targets, {}, &Target::load);
    std::pair<double, int> best{0.3 * request.input, 0};
    int chosen = -1;
    if (most.load - least.load <= 64 || most.load <= 1.5 * least.load) {
      for (int index = 0; const Target& target : targets) {
        const std::pair<double, int> own{workers[target.worker].cached_tokens(target.rank, request),
                                         -target.load};
        chosen = own > best ? index : chosen;
        best = std::max(best, own);
        ++index;
      }
    }
    return chosen >= 0 ? chosen : least_loaded();
  }

 private:
  std::size_t last_ = static_cast<std::size_t>(-1);
};

}  // namespace fabricast
