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

/// Per million tokens, of a run that fits on a fabric that has a price.
Sample cost_of(const Economics& economics, const FabricSpec& fabric, const Outcome& run);

/// Every run that a scenario's grid, claims and what-ifs need, each simulated once.
class Simulations {
 public:
  /// `scenario` must outlive this object.
  Simulations(const Scenario& scenario, const Workers& workers);

  /// Runs those of the cells that are new, which may use fabrics that the scenario has gained
  /// since. One that is not valid counts as not fitting, and so may a search of layouts that
  /// cannot pass the cell's figure in `to_beat`.
  void add(const std::vector<Cell>& cells, const Workers& workers,
           const std::map<Cell, double>& to_beat = {});

  [[nodiscard]] const Scenario& scenario() const { return scenario_; }
  [[nodiscard]] const Outcome& outcome(const Cell& cell) const { return outcomes_.at(cell); }
  /// Those of every run, the commonest first.
  [[nodiscard]] Warnings warnings() const;
  /// Training and bandwidth are simulated on the spot.
  [[nodiscard]] Reading read(Metric metric, const Cell& cell, const Measure& measure) const;

 private:
  void want(const Measure& measure);
  void run(const std::vector<Cell>& cells, const Workers& workers, bool must_be_valid,
           const std::map<Cell, double>& to_beat = {});
  [[nodiscard]] Reading read_serving(Metric metric, const Cell& cell) const;

  const Scenario& scenario_;
  std::vector<Predictor> predictors_;
  std::map<Cell, Outcome> outcomes_;
};

}  // namespace fabricast
