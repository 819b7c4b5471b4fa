#include "calibrate/fit/jacobian.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast {
namespace {

/// In the logarithm. Large enough to ride over the small jumps of a discrete simulation.
constexpr double nudge = 0.06;
/// An experiment's slopes are taken again once an unknown has moved one of its figures this far.
constexpr double trusted_change = 0.08;
/// Counted for an unknown with less of a slope, since far enough away it may begin to matter.
constexpr double least_slope = 0.15;
constexpr double negligible_slope = 1e-4;
/// No mechanism is this steep: the nudge crossed a jump, such as a change of algorithm.
constexpr double steepest_slope = 3;

double nudge_of(const Unknown& unknown, bool downward) {
  const double up = std::min(nudge, unknown.highest - unknown.position);
  const double down = std::min(nudge, unknown.position - unknown.lowest);
  return down > up || (down == up && downward) ? -down : up;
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

std::vector<std::size_t> Jacobian::experiments_due(const std::vector<Unknown>& unknowns) {
  const auto outdated = [&](const Column& column) {
    double steepest = least_slope;
    for (const double slope : column.slopes) {
      steepest = std::max(steepest, std::abs(slope));
    }
    const double move = std::abs(unknowns[column.unknown].position - column.taken_at);
    return column.slopes.empty() || move * steepest > trusted_change;
  };
  std::vector<std::size_t> due;
  for (std::size_t experiment = 0; experiment < columns_.size(); ++experiment) {
    if (std::ranges::any_of(columns_[experiment], outdated)) {
      due.push_back(experiment);
      for (Column& column : columns_[experiment]) {
        column.taken_at = unknowns[column.unknown].position;
      }
    }
  }
  return due;
}

void Jacobian::refresh(const std::vector<Unknown>& unknowns, const Parameters& base,
                       const Predictions& predictions, const Workers& workers) {
  const Parameters current = parameters_at(unknowns, base);
  const auto run = [&](const Trial& trial) {
    Parameters nudged = current;
    double step = 0;
    for (const Column* column : trial.columns) {
      const Unknown& unknown = unknowns[column->unknown];
      step = nudge_of(unknown, column->downward);
      nudged.set(unknown.key, {.value = std::exp(unknown.position + step)});
    }
    return slopes_between(predictions[trial.experiment],
                          (*experiments_)[trial.experiment].predict(nudged), step);
  };
  const std::vector<std::size_t> due = experiments_due(unknowns);
  std::vector<Trial> singles;
  for (const std::size_t experiment : due) {
    for (Column& column : columns_[experiment]) {
      if (column.slopes.empty() || !all_zero(column.slopes)) {
        singles.push_back({experiment, {&column}});
      }
    }
  }
  take_slopes(std::move(singles), run, workers);
  // Of two equally narrow links, widening one shows nothing and narrowing it does.
  for (const bool downward : {true, false}) {
    std::vector<Trial> idle;
    for (const std::size_t experiment : due) {
      idle.push_back({.experiment = experiment});
      for (Column& column : columns_[experiment]) {
        if (all_zero(column.slopes)) {
          column.downward = downward;
          idle.back().columns.push_back(&column);
        }
      }
    }
    std::erase_if(idle, [](const Trial& trial) { return trial.columns.empty(); });
    take_slopes(std::move(idle), run, workers);
  }
}

void Jacobian::take_slopes(std::vector<Trial> trials, const Run& run, const Workers& workers) {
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

void Jacobian::forget(int unknown) {
  for (std::vector<Column>& columns : columns_) {
    for (Column& column : columns) {
      if (column.unknown == unknown) {
        column.slopes.clear();
      }
    }
  }
}

std::vector<std::size_t> Jacobian::readers_of(int unknown) const {
  std::vector<std::size_t> readers;
  for (std::size_t experiment = 0; experiment < columns_.size(); ++experiment) {
    if (std::ranges::count(columns_[experiment], unknown, &Column::unknown) > 0) {
      readers.push_back(experiment);
    }
  }
  return readers;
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
