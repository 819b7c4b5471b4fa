#pragma once

#include <functional>
#include <string>
#include <vector>

#include "topologies/catalog/parameters.hpp"

namespace fabricast {

/// Measured figures that one set-up of the simulator predicts together, such as a sweep of sizes.
struct Experiment {
  /// Figures are scored, weighted and left out by machine.
  std::string machine;
  /// Positive, in any unit.
  std::vector<double> measured;
  /// One figure for each measured one, or zero where the simulator refuses. Thread-safe.
  std::function<std::vector<double>(const Parameters&)> predict;
};

}  // namespace fabricast
