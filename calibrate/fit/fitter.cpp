#include "calibrate/fit/fitter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <utility>

#include "base/statistics.hpp"
#include "calibrate/fit/jacobian.hpp"

namespace fabricast {
namespace {

/// What a refused figure costs: enough that refusing a row is no way to explain it.
constexpr double refused_error = 2;
/// The loss's scale over the median error, for a t distribution with two degrees of freedom.
constexpr double scale_per_median = 1.7;
/// A key is identified if the fit leaves at most this share of its prior uncertainty.
constexpr double identified_share = 0.7;
constexpr double anywhere = std::numeric_limits<double>::infinity();

double log_error(double predicted, const MeasuredFigure& figure) {
  return predicted > 0 ? std::log(predicted / figure.measured) : refused_error;
}

bool is_tied(const Prior& prior) { return prior.uncertainty == 0 && !prior.follows.empty(); }

int index_of(const std::vector<Unknown>& unknowns, const std::string& key) {
  const auto found = std::ranges::find(unknowns, key, &Unknown::key);
  return found == unknowns.end() ? -1 : static_cast<int>(found - unknowns.begin());
}

std::vector<Unknown> unknowns_among(const std::vector<std::set<std::string>>& reads,
                                    const Parameters& start, const Priors& priors) {
  std::map<std::string, Prior> free;
  for (const auto& keys : reads) {
    for (std::string key : keys) {
      while (!key.empty() && !free.contains(key)) {
        const std::optional<Prior> prior = priors(key);
        if (prior && !is_tied(*prior)) {
          free.emplace(key, *prior);
        }
        key = prior ? prior->follows : "";
      }
    }
  }
  std::vector<Unknown> unknowns;
  for (const auto& [key, prior] : free) {
    const ParameterDefinition& definition = definition_of(key);
    const auto followed = free.find(prior.follows);
    unknowns.push_back({.key = key,
                        .position = std::log(start.estimate(key).value),
                        .lowest = std::log(definition.lowest),
                        .highest = std::log(definition.highest),
                        .centre = std::log(prior.value),
                        .follows = followed == free.end()
                                       ? -1
                                       : static_cast<int>(std::distance(free.begin(), followed)),
                        .deviation = prior.uncertainty});
  }
  return unknowns;
}

std::vector<Residual> weighted_residuals(const std::vector<Experiment>& experiments,
                                         double independent_figures) {
  std::vector<Residual> residuals;
  std::map<std::pair<std::string, std::string>, int> counts;
  for (const Experiment& experiment : experiments) {
    for (const MeasuredFigure& figure : experiment.figures) {
      residuals.push_back(
          {.machine = experiment.machine, .metric = figure.metric, .weight = figure.weight});
      ++counts[{experiment.machine, figure.metric}];
    }
  }
  for (Residual& residual : residuals) {
    residual.weight *= independent_figures / counts[{residual.machine, residual.metric}];
  }
  return residuals;
}

/// Scales follow the errors down, so that the loss is nearly convex while the fit is far off.
void rescale(std::vector<Residual>& residuals, double least_noise, double most_noise) {
  std::map<std::string, std::map<std::string, std::vector<double>>> errors;
  for (const Residual& residual : residuals) {
    errors[residual.metric][residual.machine].push_back(std::abs(residual.error));
  }
  std::map<std::string, double> noise;
  for (const auto& [metric, machines] : errors) {
    for (const auto& [machine, own] : machines) {
      noise[metric] += median(own) / static_cast<double>(machines.size());
    }
  }
  for (Residual& residual : residuals) {
    residual.scale =
        scale_per_median * std::max(std::min(noise[residual.metric], most_noise), least_noise);
  }
}

/// The state of one fit. `model_` and `predictions_` always describe the same point.
class Descent {
 public:
  Descent(const std::vector<Experiment>& experiments, const Parameters& start, const Priors& priors,
          const FitOptions& options)
      : experiments_(experiments),
        start_(start),
        options_(options),
        predictions_(experiments.size()),
        jacobian_(experiments, discover_unknowns(priors)) {
    model_.residuals = weighted_residuals(experiments, options.independent_figures);
    model_.shared_error = options.shared_error;
    model_.convex = options.convex;
    set_errors(model_, predictions_);
  }

  const LinearModel& linearise(double least_noise) {
    jacobian_.refresh(model_.unknowns, start_, predictions_, options_.workers);
    auto residual = model_.residuals.begin();
    for (std::size_t experiment = 0; experiment < experiments_.size(); ++experiment) {
      for (std::size_t figure = 0; figure < predictions_[experiment].size(); ++figure) {
        (residual++)->slopes = jacobian_.slopes(experiment, figure);
      }
    }
    rescale(model_.residuals, least_noise, options_.most_noise);
    return model_;
  }

  /// Steps on the slopes at hand, since a step costs one run and new slopes dozens. Returns how
  /// far the cost fell.
  double descend() {
    constexpr int most_steps = 6;
    constexpr double least_damping = 2;
    constexpr double reach = 0.6;
    const double first_cost = cost_of(model_);
    double cost = first_cost;
    double damping = least_damping;
    for (int step = 0; step < most_steps; ++step) {
      LinearModel candidate = minimised(model_, damping, reach);
      if (cost - cost_of(candidate) < options_.worthwhile_gain / 2) {
        break;
      }
      Predictions predictions =
          predict_all(experiments_, parameters_at(candidate.unknowns, start_), options_.workers);
      set_errors(candidate, predictions);
      if (cost_of(candidate) < cost) {
        model_ = std::move(candidate);
        predictions_ = std::move(predictions);
        cost = cost_of(model_);
      } else {
        damping *= 8;
      }
    }
    return first_cost - cost;
  }

  /// Slopes miss two things: a better fit beyond a jump, such as a change of algorithm, and a rate
  /// limit that binds only once it is much lower. This tries other values, one unknown at a time.
  /// Returns how far the cost fell.
  double try_each_unknown() {
    const double first_cost = cost_of(model_);
    for (int index = 0; index < std::ssize(model_.unknowns); ++index) {
      const Unknown from = model_.unknowns[index];
      std::vector<double> moves{-0.25, -0.08, 0.08, 0.25};
      if (definition_of(from.key).unit == "GB/s") {
        moves.insert(moves.end(), {std::log(0.64), std::log(0.5)});
      }
      for (const double move : moves) {
        move_if_better(index, std::clamp(from.position + move, from.lowest, from.highest));
      }
    }
    return first_cost - cost_of(model_);
  }

 private:
  void move_if_better(int unknown, double position) {
    const std::vector<std::size_t> readers = jacobian_.readers_of(unknown);
    if (readers.empty()) {
      return;
    }
    LinearModel candidate = model_;
    candidate.unknowns[unknown].position = position;
    const Parameters parameters = parameters_at(candidate.unknowns, start_);
    Predictions predictions = predictions_;
    const auto run = [&](std::size_t index) {
      predictions[readers[index]] = experiments_[readers[index]].predict(parameters);
    };
    parallel_for(readers.size(), run, options_.workers);
    set_errors(candidate, predictions);
    if (cost_of(candidate) < cost_of(model_)) {
      model_ = std::move(candidate);
      predictions_ = std::move(predictions);
      jacobian_.forget(unknown);
    }
  }

  /// Runs every experiment at the start, and returns the unknowns that each one read.
  std::vector<std::vector<int>> discover_unknowns(const Priors& priors) {
    std::vector<std::set<std::string>> keys(experiments_.size());
    const auto run = [&](std::size_t index) {
      const auto log = std::make_shared<ParameterLog>();
      Parameters watched = start_;
      watched.record_reads(log);
      predictions_[index] = experiments_[index].predict(watched);
      keys[index] = log->keys();
    };
    parallel_for(experiments_.size(), run, options_.workers);
    model_.unknowns = unknowns_among(keys, start_, priors);
    std::vector<std::vector<int>> reads(keys.size());
    for (std::size_t index = 0; index < keys.size(); ++index) {
      std::set<int> read;
      for (const std::string& key : keys[index]) {
        const std::optional<Prior> prior = priors(key);
        read.insert(index_of(model_.unknowns, prior && is_tied(*prior) ? prior->follows : key));
      }
      read.erase(-1);
      reads[index].assign(read.begin(), read.end());
    }
    return reads;
  }

  void set_errors(LinearModel& model, const Predictions& predictions) const {
    auto residual = model.residuals.begin();
    for (std::size_t experiment = 0; experiment < experiments_.size(); ++experiment) {
      const std::vector<MeasuredFigure>& figures = experiments_[experiment].figures;
      for (std::size_t figure = 0; figure < figures.size(); ++figure) {
        (residual++)->error = log_error(predictions[experiment].at(figure), figures[figure]);
      }
    }
  }

  const std::vector<Experiment>& experiments_;
  const Parameters& start_;
  const FitOptions& options_;
  LinearModel model_;
  Predictions predictions_;
  Jacobian jacobian_;
};

std::vector<FittedParameter> summarise(const LinearModel& model) {
  const std::vector<double> deviations = posterior_deviations(model);
  std::vector<FittedParameter> fitted(model.unknowns.size());
  for (std::size_t index = 0; index < fitted.size(); ++index) {
    const Unknown& unknown = model.unknowns[index];
    fitted[index] = {.key = unknown.key,
                     .value = std::exp(unknown.position),
                     .uncertainty = deviations[index],
                     .identified = deviations[index] < identified_share * unknown.deviation};
  }
  for (const Residual& residual : model.residuals) {
    for (const Slope& slope : residual.slopes) {
      for (int index = slope.unknown; index >= 0; index = model.unknowns[index].follows) {
        fitted[index].seen = true;
      }
    }
  }
  return fitted;
}

Parameters with_fitted(Parameters parameters, const std::vector<FittedParameter>& fitted) {
  for (const FittedParameter& parameter : fitted) {
    if (parameter.seen) {
      parameters.set(parameter.key, {parameter.value, parameter.uncertainty, Basis::fitted});
    } else {
      parameters.erase(parameter.key);
    }
  }
  return parameters;
}

/// The model's minimum with one unknown at the centre of its prior.
LinearModel with_held(LinearModel model, std::size_t unknown) {
  constexpr double no_freedom = 1e-5;
  model.unknowns[unknown].deviation = no_freedom;
  return minimised(model, 0, anywhere);
}

double mean_error(const LinearModel& model) {
  std::vector<double> errors(model.residuals.size());
  std::ranges::transform(model.residuals, errors.begin(),
                         [](const Residual& residual) { return std::abs(residual.error); });
  return mean(errors);
}

}  // namespace

Predictions predict_all(const std::vector<Experiment>& experiments, const Parameters& parameters,
                        const Workers& workers) {
  Predictions predictions(experiments.size());
  parallel_for(
      experiments.size(),
      [&](std::size_t index) { predictions[index] = experiments[index].predict(parameters); },
      workers);
  return predictions;
}

Priors hierarchical_priors(std::set<std::string> groups) {
  return [free = std::move(groups)](const std::string& key) -> std::optional<Prior> {
    const ParameterDefinition& definition = definition_of(key);
    if (!free.contains(definition.group) || definition.uncertainty == 0) {
      return std::nullopt;
    }
    if (key == definition.name) {
      return Prior{.value = definition.value, .uncertainty = definition.uncertainty};
    }
    return Prior{definition.name, definition.value, definition.pooled ? 0 : definition.spread};
  };
}

Fit fit_parameters(const std::vector<Experiment>& experiments, const Parameters& start,
                   const Priors& priors, const FitOptions& options) {
  Descent descent(experiments, start, priors, options);
  double noise = std::max(options.first_noise, options.least_noise);
  Fit fit{.model = descent.linearise(noise)};
  for (int round = 0; round < options.rounds && !fit.converged; ++round) {
    double gain = descent.descend();
    if (options.tries_each_unknown && (round == 0 || gain < options.worthwhile_gain)) {
      gain += descent.try_each_unknown();
    }
    fit.converged = gain < options.worthwhile_gain && noise == options.least_noise;
    noise = std::max(noise / 2, options.least_noise);
    fit.model = descent.linearise(noise);
  }
  fit.fitted = summarise(fit.model);
  fit.parameters = with_fitted(start, fit.fitted);
  return fit;
}

Parameters refit_without(const Fit& fit, const std::set<std::string>& machines, Parameters others) {
  LinearModel model = fit.model;
  std::erase_if(model.residuals,
                [&](const Residual& residual) { return machines.contains(residual.machine); });
  return with_fitted(std::move(others), summarise(minimised(model, 0, anywhere)));
}

std::set<std::string> identifiable_keys(const Fit& fit) {
  // Moves are in posterior standard deviations, and the rest are shares.
  constexpr double chance_move = 1;
  constexpr double decided_move = 3;
  constexpr double precise = 0.025;
  constexpr double harmless_loss = 0.001;
  std::set<std::string> keys;
  std::vector<std::size_t> in_doubt;
  for (std::size_t index = 0; index < fit.fitted.size(); ++index) {
    keys.insert(fit.fitted[index].key);
    if (fit.fitted[index].uncertainty > precise) {
      in_doubt.push_back(index);
    }
  }
  LinearModel model = fit.model;
  while (!in_doubt.empty()) {
    const std::vector<double> deviations = posterior_deviations(model);
    const auto move_of = [&](std::size_t index) {
      const Unknown& unknown = model.unknowns[index];
      return std::abs(unknown.position - unknown.centre) / deviations[index];
    };
    const std::size_t weakest = std::ranges::min(in_doubt, {}, move_of);
    const double move = move_of(weakest);
    std::erase(in_doubt, weakest);
    LinearModel without = with_held(model, weakest);
    const bool harmless = mean_error(without) < mean_error(model) + harmless_loss;
    if (move < (harmless ? decided_move : chance_move)) {
      keys.erase(model.unknowns[weakest].key);
      model = std::move(without);
    }
  }
  return keys;
}

}  // namespace fabricast
