#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "scenarios/studies/compare/scenario.hpp"
#include "scenarios/studies/sample.hpp"

namespace fabricast {

/// One metric of one cell.
struct Reading {
  /// Empty if the workload does not fit.
  std::optional<Sample> sample;
  /// The figure and what explains it, or why there is none.
  std::string account;
};

/// Every serving run that a scenario's grid, claims and what-ifs need, each simulated once.
class Simulations {
 public:
  /// `scenario` must outlive this object.
  Simulations(const Scenario& scenario, const Workers& workers);

  [[nodiscard]] const Scenario& scenario() const { return scenario_; }
  [[nodiscard]] const Outcome& outcome(const Cell& cell) const { return outcomes_.at(cell); }
  /// Those of every run.
  [[nodiscard]] Warnings warnings() const;
  /// Training and bandwidth are simulated on the spot.
  [[nodiscard]] Reading read(Metric metric, const Cell& cell, const Measure& measure) const;

 private:
  void want(const Measure& measure);
  [[nodiscard]] Reading read_serving(Metric metric, const Cell& cell) const;

  const Scenario& scenario_;
  std::vector<Predictor> predictors_;
  std::map<Cell, Outcome> outcomes_;
};

}  // namespace fabricast
