#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "calibrate/fit/experiment.hpp"
#include "calibrate/fit/linear_model.hpp"

// Bounded, robust nonlinear least squares through the simulator: Levenberg-Marquardt on the cost
// that linear_model.hpp states. The result does not depend on the number of threads.
namespace fabricast {

/// What is believed about a key before the fit.
struct Prior {
  /// The key is pulled to the fitted value of the key `follows`, and without one to `value`.
  std::string follows;
  double value = 0;
  /// Of the logarithm. With zero the key has no value of its own, and takes that of `follows`.
  double uncertainty = 0;
};
/// Empty for a key that the fit must leave alone.
using Priors = std::function<std::optional<Prior>(const std::string& key)>;

/// Frees the parameters of these groups: a pooled key is pulled to its definition's value, and a
/// member to the pooled key.
Priors hierarchical_priors(std::set<std::string> groups);

struct FitOptions {
  /// Each round takes new slopes where they are due, then a few steps.
  int rounds = 10;
  /// How many independent measurements the figures of one machine and metric are worth.
  double independent_figures = 15;
  /// The error that those figures share, which limits what they can say about a parameter.
  double shared_error = 0.04;
  /// A metric's noise is its typical error so far, but at least this.
  double least_noise = 0.03;
  /// And at most this. A lone figure's error is no measure of its noise.
  double most_noise = HUGE_VAL;
  /// A higher floor for the first round, halved in each later one. It keeps a few figures that are
  /// far off from passing for outliers before the fit has tried to explain them.
  double first_noise = 0;
  /// See linear_model.hpp.
  bool convex = false;
  /// Whether to try other values of each unknown in turn, where slopes cannot lead.
  bool tries_each_unknown = false;
  /// A round that lowers the cost by less ends the fit. One standard deviation of one parameter is
  /// worth 0.5.
  double worthwhile_gain = 0.1;
  Workers workers;
};

struct FittedParameter {
  std::string key;
  double value = 0;
  /// Of the logarithm.
  double uncertainty = 0;
  /// Whether any figure depends on it, or on a key that follows it.
  bool seen = false;
  /// Whether the figures say clearly more about it than its prior did.
  bool identified = false;
};

struct Fit {
  /// The starting parameters, with the free keys that were seen set and the others erased.
  Parameters parameters;
  /// Every free key that an experiment read or followed, sorted.
  std::vector<FittedParameter> fitted;
  /// False if the rounds ran out while the cost was still falling.
  bool converged = false;
  /// At the fitted values.
  LinearModel model;
};

Fit fit_parameters(const std::vector<Experiment>& experiments, const Parameters& start,
                   const Priors& priors, const FitOptions& options = {});

/// What the fit gives without these machines, by a linearised refit. A key that only they could
/// identify returns to its prior. The keys that were not free come from `others`.
Parameters refit_without(const Fit& fit, const std::set<std::string>& machines,
                         Parameters others = {});

/// The keys that the figures pin down, and those that they clearly need moved even when all others
/// keep their priors. Where figures show only a sum of parameters, one of them stands for it.
std::set<std::string> identifiable_keys(const Fit& fit);

}  // namespace fabricast
