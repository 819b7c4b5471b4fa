#pragma once

#include <functional>

namespace fabricast {

/// Told how many of `total` items are done. Calls never overlap.
using Progress = std::function<void(std::size_t done, std::size_t total)>;

struct Workers {
  /// Zero uses every core.
  int threads = 0;
  Progress progress;
};

/// Calls `job` for each index below `count`. If some throw, the lowest index's exception is
/// rethrown, so that the outcome does not depend on the number of threads.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job,
                  const Workers& workers = {});

}  // namespace fabricast
