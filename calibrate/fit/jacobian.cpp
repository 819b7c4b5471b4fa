#include "calibrate/fit/jacobian.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast {
namespace {

/// In the logarithm. Large enough to ride over the small jumps of a discrete simulation.
constexpr double nudge = 0.06;
/// Slopes are taken again once an unknown has moved this far.
constexpr double trusted_move = 0.12;
constexpr double negligible_slope = 1e-4;
/// No mechanism is this steep: the nudge crossed a jump, such as a change of algorithm.
constexpr double steepest_slope = 3;

double nudge_of(const Unknown& unknown) {
  const double above = unknown.highest - unknown.position;
  const double below = unknown.position - unknown.lowest;
  return above >= std::min(nudge, below) ? std::min(nudge, above) : -std::min(nudge, below);
}

std::vector<double> slopes_between(const std::vector<double>& before,
                                   const std::vector<double>& after, double step) {
  std::vector<double> slopes(before.size());
  for (std::size_t figure = 0; figure < before.size(); ++figure) {
    if (before[figure] > 0 && after[figure] > 0) {
      const double slope = std::log(after[figure] / before[figure]) / step;
      const bool usable = std::abs(slope) > negligible_slope && std::abs(slope) < steepest_slope;
      slopes[figure] = usable ? slope : 0;
    }
  }
  return slopes;
}

bool all_zero(const std::vector<double>& slopes) {
  return std::ranges::all_of(slopes, [](double slope) { return slope == 0; });
}

}  // namespace

Parameters parameters_at(const std::vector<Unknown>& unknowns, Parameters base) {
  for (const Unknown& unknown : unknowns) {
    base.set(unknown.key, {.value = std::exp(unknown.position)});
  }
  return base;
}

Jacobian::Jacobian(const std::vector<Experiment>& experiments,
                   const std::vector<std::vector<int>>& reads)
    : experiments_(&experiments), columns_(experiments.size()) {
  for (std::size_t experiment = 0; experiment < reads.size(); ++experiment) {
    for (const int unknown : reads[experiment]) {
      columns_[experiment].push_back({.unknown = unknown});
    }
  }
}

std::vector<Jacobian::Trial> Jacobian::trials_due(const std::vector<Unknown>& unknowns) {
  const auto outdated = [&](const Column& column) {
    return column.slopes.empty() ||
           std::abs(unknowns[column.unknown].position - column.taken_at) > trusted_move;
  };
  std::vector<Trial> trials;
  for (std::size_t experiment = 0; experiment < columns_.size(); ++experiment) {
    if (std::ranges::none_of(columns_[experiment], outdated)) {
      continue;
    }
    Trial idle{.experiment = experiment};
    for (Column& column : columns_[experiment]) {
      column.taken_at = unknowns[column.unknown].position;
      if (!column.slopes.empty() && all_zero(column.slopes)) {
        idle.columns.push_back(&column);
      } else {
        trials.push_back({experiment, {&column}});
      }
    }
    if (!idle.columns.empty()) {
      trials.push_back(std::move(idle));
    }
  }
  return trials;
}

void Jacobian::refresh(const std::vector<Unknown>& unknowns, const Parameters& base,
                       const Predictions& predictions, const Workers& workers) {
  const Parameters current = parameters_at(unknowns, base);
  const auto run = [&](const Trial& trial) {
    Parameters nudged = current;
    for (const Column* column : trial.columns) {
      const Unknown& unknown = unknowns[column->unknown];
      nudged.set(unknown.key, {.value = std::exp(unknown.position + nudge_of(unknown))});
    }
    return slopes_between(predictions[trial.experiment],
                          (*experiments_)[trial.experiment].predict(nudged),
                          nudge_of(unknowns[trial.columns.front()->unknown]));
  };
  std::vector<Trial> trials = trials_due(unknowns);
  while (!trials.empty()) {
    std::vector<std::vector<double>> slopes(trials.size());
    parallel_for(
        trials.size(), [&](std::size_t index) { slopes[index] = run(trials[index]); }, workers);
    // Where idle unknowns together moved something, halving the set finds which.
    std::vector<Trial> halves;
    for (std::size_t index = 0; index < trials.size(); ++index) {
      const auto& [experiment, columns] = trials[index];
      if (columns.size() == 1) {
        columns.front()->slopes = std::move(slopes[index]);
      } else if (!all_zero(slopes[index])) {
        const auto middle = columns.begin() + std::ssize(columns) / 2;
        halves.push_back({experiment, {columns.begin(), middle}});
        halves.push_back({experiment, {middle, columns.end()}});
      }
    }
    trials = std::move(halves);
  }
}

std::vector<Slope> Jacobian::slopes(std::size_t experiment, std::size_t figure) const {
  std::vector<Slope> slopes;
  for (const Column& column : columns_[experiment]) {
    if (column.slopes[figure] != 0) {
      slopes.push_back({column.unknown, column.slopes[figure]});
    }
  }
  return slopes;
}

}  // namespace fabricast
