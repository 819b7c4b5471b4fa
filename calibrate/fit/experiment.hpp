#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "topologies/catalog/parameters.hpp"

namespace fabricast {

struct MeasuredFigure {
  /// What was measured. Each metric has its own level of noise.
  std::string metric;
  /// Positive, in any unit.
  double measured = 0;
  /// In a fit, the figures of one machine and metric together count this much, however many.
  double weight = 1;
};

/// Measured figures that one set-up of the simulator predicts together, such as a sweep of sizes.
struct Experiment {
  /// Figures are scored, weighted and left out by machine.
  std::string machine;
  std::vector<MeasuredFigure> figures;
  /// One prediction for each figure, or zero where the simulator refuses. Thread-safe.
  std::function<std::vector<double>(const Parameters&)> predict;
};

/// By experiment and figure.
using Predictions = std::vector<std::vector<double>>;

Predictions predict_all(const std::vector<Experiment>& experiments, const Parameters& parameters,
                        const Workers& workers = {});

}  // namespace fabricast
