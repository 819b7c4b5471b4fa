#include "calibrate/calibration/serving_fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "calibrate/fit/fitter.hpp"

namespace fabricast {
namespace {

constexpr const char* pace_key = "serving_pace";
/// Below this share of the time, a result says nothing about collectives.
constexpr double telling_communication = 0.2;

/// 1 for a time, which grows with the pace, -1 for a speed, and 0 for anything else.
int exponent_of(const ParameterDefinition& definition) {
  const std::string& unit = definition.unit;
  if (unit == "ms" || unit == "ns" || unit.starts_with("us") || unit == "bytes") {
    return 1;
  }
  const bool speed = unit == "GB/s" || definition.name.starts_with("engine_") ||
                     definition.name.ends_with("kernel_efficiency");
  return speed ? -1 : 0;
}

/// Sizes of memory change a result only by jumps.
bool is_engine_key(const std::string& key) {
  const ParameterDefinition& definition = definition_of(key);
  return definition.group == "serving" && definition.uncertainty > 0 && definition.unit != "GB";
}

bool is_link_key(const std::string& key) {
  const ParameterDefinition& definition = definition_of(key);
  return definition.group == "collectives" && definition.uncertainty > 0 &&
         exponent_of(definition) != 0;
}

/// The fabric at any pace. Trials at one pace share the collectives that were simulated for it.
class PacedFabric {
 public:
  PacedFabric(const FabricSpec& spec, std::set<std::string> keys)
      : spec_(spec), keys_(std::move(keys)), links_(std::ranges::any_of(keys_, is_link_key)) {}

  [[nodiscard]] Parameters paced(Parameters parameters) const {
    const double pace = parameters.get(pace_key);
    for (const std::string& key : keys_) {
      Estimate estimate = parameters.estimate(key);
      estimate.value *= std::pow(pace, exponent_of(definition_of(key)));
      parameters.set(key, estimate);
    }
    return parameters;
  }

  Predictor predictor(const Parameters& parameters) {
    const Parameters moved = paced(parameters);
    const double link_pace = links_ ? parameters.get(pace_key) : 1;
    const std::scoped_lock lock(mutex_);
    auto warm = predictors_.find(link_pace);
    if (warm == predictors_.end()) {
      warm = predictors_.emplace(link_pace, Fabric(spec_, moved)).first;
    }
    return warm->second.with_parameters(moved);
  }

 private:
  const FabricSpec& spec_;
  std::set<std::string> keys_;
  bool links_;
  std::mutex mutex_;
  std::map<double, Predictor> predictors_;
};

/// Those that the tests read, and that may move.
std::set<std::string> movable_keys(const std::vector<ServingTest>& tests, const FabricSpec& spec,
                                   Parameters known, bool links_measured) {
  const auto log = std::make_shared<ParameterLog>();
  known.record_reads(log);
  const Predictor predictor(Fabric(spec, known));
  double communication = 0;
  for (const ServingTest& test : tests) {
    communication = std::max(communication,
                             predictor.predict(test.deployment, test.workload).communication_share);
  }
  const bool links = !links_measured && communication > telling_communication;
  std::set<std::string> keys = log->keys();
  std::erase_if(keys, [&](const std::string& key) {
    return !is_engine_key(key) && !(links && is_link_key(key));
  });
  return keys;
}

Experiment experiment_of(const ServingTest& test, PacedFabric& fabric) {
  const auto predict = [&](const Parameters& parameters) {
    std::vector<double> refused(figures_of(test).size());
    try {
      return predicted_figures(
          test, fabric.predictor(parameters).predict(test.deployment, test.workload));
    } catch (const InputError&) {
      return refused;
    }
  };
  return {"serving", figures_of(test), predict};
}

}  // namespace

std::vector<MeasuredFigure> figures_of(const ServingTest& test) {
  // TTFT hangs on the scheduler's settings and on the client, of which a result says little.
  constexpr double ttft_weight = 0.05;
  std::vector<MeasuredFigure> figures{{"throughput", test.output_tok_s}};
  if (test.tpot) {
    figures.push_back({"TPOT", in_ms(*test.tpot)});
  }
  if (test.ttft) {
    figures.push_back({"TTFT", in_ms(*test.ttft), ttft_weight});
  }
  return figures;
}

std::vector<double> predicted_figures(const ServingTest& test, const Prediction& prediction) {
  std::vector<double> figures{prediction.output_tok_s};
  if (test.tpot) {
    figures.push_back(in_ms(prediction.tpot));
  }
  if (test.ttft) {
    figures.push_back(in_ms(prediction.ttft));
  }
  return figures;
}

Estimates fit_serving(const std::vector<ServingTest>& tests, const FabricSpec& spec,
                      const Parameters& known, bool links_measured, const Workers& workers) {
  constexpr double most_independent_runs = 15;
  constexpr double least_uncertainty = 0.05;
  const std::set<std::string> keys = movable_keys(tests, spec, known, links_measured);
  PacedFabric fabric(spec, keys);
  std::vector<Experiment> experiments;
  experiments.reserve(tests.size());
  for (const ServingTest& test : tests) {
    experiments.push_back(experiment_of(test, fabric));
  }
  const auto prior_of = [&](const std::string& key) -> std::optional<Prior> {
    if (key != pace_key && !is_engine_key(key)) {
      return std::nullopt;
    }
    const Estimate estimate = known.estimate(key);
    return Prior{.value = estimate.value,
                 .uncertainty = std::max(estimate.uncertainty, least_uncertainty)};
  };
  const Fit fit = fit_parameters(
      experiments, known, prior_of,
      {.rounds = 6,
       .independent_figures = std::min(static_cast<double>(tests.size()), most_independent_runs),
       .shared_error = 0.01,
       .least_noise = 0.02,
       .most_noise = 0.02,
       .convex = true,
       .workers = workers});

  const Parameters moved = fabric.paced(fit.parameters);
  Estimates estimates;
  for (const std::string& key : keys) {
    const auto fitted = std::ranges::find(fit.fitted, key, &FittedParameter::key);
    if (fitted == fit.fitted.end() || fitted->seen) {
      // Following the pace does not measure a link, so a later sweep must be free to move it.
      const double unmeasured = std::max(known.estimate(key).uncertainty, least_prior_uncertainty);
      estimates[key] = {moved.estimate(key).value,
                        fitted == fit.fitted.end() ? unmeasured : fitted->uncertainty,
                        Basis::calibrated};
    }
  }
  return estimates;
}

}  // namespace fabricast
