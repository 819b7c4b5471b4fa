#include "calibrate/fit/fitter.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "tests/support/checks.hpp"

namespace fabricast {
namespace {

using testing::within;

/// The fitter knows nothing of what a parameter means, so any with a loose prior will do.
const ParameterDefinition& loose_parameter(int skipped) {
  for (const ParameterDefinition& each : parameter_definitions()) {
    const bool loose = each.group == "collectives" && each.spread >= 0.25 &&
                       each.uncertainty >= 0.25 && each.lowest * 3 < each.value &&
                       each.value * 3 < each.highest;
    if (loose && skipped-- == 0) {
      return each;
    }
  }
  throw std::logic_error("the catalog has too few loose parameters");
}

const ParameterDefinition& offset() { return loose_parameter(0); }
const ParameterDefinition& slope() { return loose_parameter(1); }

/// A line, whose true offset and slope are the given multiples of their starting values.
Experiment line(const std::string& machine, const std::string& member, double offset_factor,
                double slope_factor, int rows = 20) {
  const auto figures = [rows](double a, double b) {
    std::vector<double> all(rows);
    for (int row = 0; row < rows; ++row) {
      all[row] = a + b * std::pow(10, 4.0 * row / (rows - 1) - 2);
    }
    return all;
  };
  Experiment experiment{.machine = machine, .predict = [=](const Parameters& parameters) {
                          return figures(parameters.get(offset().name, member) / offset().value,
                                         parameters.get(slope().name, member) / slope().value);
                        }};
  for (const double measured : figures(offset_factor, slope_factor)) {
    experiment.figures.push_back({"time", measured});
  }
  return experiment;
}

Fit fitted(const std::vector<Experiment>& experiments, int threads = 1) {
  return fit_parameters(experiments, {}, hierarchical_priors({"collectives"}),
                        {.workers = {.threads = threads}});
}

double offset_factor(const Parameters& parameters, const std::string& member) {
  return parameters.get(offset().name, member) / offset().value;
}

const FittedParameter& entry(const Fit& fit, const std::string& key) {
  const auto found = std::ranges::find(fit.fitted, key, &FittedParameter::key);
  REQUIRE(found != fit.fitted.end());
  return *found;
}

TEST_CASE("a fit recovers each member, and an unmeasured member follows the pooled value") {
  const Fit fit = fitted({line("one", "a", 2, 0.5), line("two", "b", 1.5, 0.6)});
  CHECK(fit.converged);
  CHECK(offset_factor(fit.parameters, "a") == within(0.01, 2));
  CHECK(offset_factor(fit.parameters, "b") == within(0.01, 1.5));
  CHECK(fit.parameters.get(slope().name, "a") == within(0.01, 0.5 * slope().value));
  CHECK(entry(fit, offset().name + ".a").identified);
  CHECK(offset_factor(fit.parameters, "c") > 1.2);
  CHECK(offset_factor(fit.parameters, "c") < std::sqrt(2 * 1.5));
}

TEST_CASE("members that are tied to their pooled value move it together") {
  const Priors tied = [](const std::string& key) {
    std::optional<Prior> prior = hierarchical_priors({"collectives"})(key);
    prior->uncertainty = prior->follows.empty() ? prior->uncertainty : 0;
    return prior;
  };
  const Fit fit = fit_parameters({line("one", "a", 2, 1), line("two", "b", 2, 1)}, {}, tied);
  CHECK(fit.fitted.size() == 2);
  CHECK(offset_factor(fit.parameters, "c") == within(0.01, 2));
}

TEST_CASE("a rate limit that starts too high to bind is found by trying lower ones") {
  const double start = definition_of("ll128_channel_rate").value;
  Experiment limited{.machine = "one", .predict = [=](const Parameters& parameters) {
                       return std::vector(
                           20, std::min(parameters.get("ll128_channel_rate"), 0.85 * start));
                     }};
  limited.figures.assign(20, {"rate", 0.6 * start});
  const Fit fit = fit_parameters({limited}, {}, hierarchical_priors({"collectives"}),
                                 {.tries_each_unknown = true});
  CHECK(fit.parameters.get("ll128_channel_rate") == within(0.01, 0.6 * start));
}

TEST_CASE("a better fit beyond a jump is found by trying other values") {
  Experiment stepped{.machine = "one", .predict = [](const Parameters& parameters) {
                       const bool beyond = parameters.get(offset().name) > 1.2 * offset().value;
                       return std::vector(20, beyond ? 2.0 : 1.0);
                     }};
  stepped.figures.assign(20, {"time", 2});
  const auto predicted = [&](const FitOptions& options) {
    const Priors priors = hierarchical_priors({"collectives"});
    return std::exp(fit_parameters({stepped}, {}, priors, options).model.residuals[0].error) * 2;
  };
  CHECK(predicted({}) == within(0.01, 1));
  CHECK(predicted({.tries_each_unknown = true}) == within(0.01, 2));
}

TEST_CASE("a few wild rows do not move a fit") {
  Experiment experiment = line("one", "a", 2, 0.5);
  for (const int row : {1, 4, 7, 15}) {
    experiment.figures[row].measured *= 8;
  }
  CHECK(offset_factor(fitted({experiment}).parameters, "a") == within(0.02, 2));
}

TEST_CASE("a fit stays within the physical range") {
  const double beyond = 1.2 * offset().highest / offset().value;
  const Fit fit = fitted({line("one", "a", beyond, 1), line("two", "a", beyond, 1)});
  CHECK(entry(fit, offset().name + ".a").value == within(1e-9, offset().highest));
}

TEST_CASE("many rows give a machine no more say, and a parameter no more certainty") {
  const Fit few = fitted({line("one", "a", 1.04, 1), line("two", "a", 1, 1)});
  const Fit many = fitted({line("one", "a", 1.04, 1, 400), line("two", "a", 1, 1)});
  CHECK(offset_factor(many.parameters, "a") == within(0.003, 1.02));
  const std::string key = offset().name + ".a";
  CHECK(entry(many, key).uncertainty == within(0.1, entry(few, key).uncertainty));
  CHECK(entry(many, key).uncertainty > 0.02);
}

TEST_CASE("parameters that only act as a product are not identified") {
  Experiment product{.machine = "one", .predict = [](const Parameters& parameters) {
                       return std::vector(20, parameters.get(offset().name, "a") / offset().value *
                                                  parameters.get(slope().name, "a") /
                                                  slope().value);
                     }};
  product.figures.assign(20, {"time", 1.5});
  const Fit fit = fitted({product});
  CHECK(product.predict(fit.parameters).front() == within(0.01, 1.5));
  CHECK(entry(fit, offset().name + ".a").seen);
  CHECK_FALSE(entry(fit, offset().name + ".a").identified);
}

TEST_CASE("a key that is read to no effect gets no value, and few runs") {
  std::atomic<int> runs = 0;
  Experiment experiment = line("one", "a", 2.5, 0.4);
  experiment.predict = [&, inner = experiment.predict](const Parameters& parameters) {
    ++runs;
    for (int member = 0; member < 50; ++member) {
      static_cast<void>(parameters.get(offset().name, "idle-" + std::to_string(member)));
    }
    return inner(parameters);
  };
  const Fit fit = fitted({experiment});
  CHECK_FALSE(entry(fit, offset().name + ".idle-7").seen);
  CHECK(fit.parameters.estimate(offset().name + ".idle-7").basis == Basis::pooled);
  CHECK(runs < 100);
}

TEST_CASE("leaving a machine out gives what a fit without it gives") {
  const std::vector<Experiment> others{line("one", "a", 1.5, 0.8), line("two", "b", 1.3, 0.9)};
  std::vector<Experiment> all = others;
  all.push_back(line("three", "c", 0.5, 2));
  const Fit fit = fitted(all);
  CHECK(offset_factor(fit.parameters, "c") == within(0.02, 0.5));
  const Parameters left_out = refit_without(fit, {"three"});
  CHECK(left_out.estimate(offset().name + ".c").basis == Basis::pooled);
  CHECK(offset_factor(left_out, "c") ==
        within(0.01, offset_factor(fitted(others).parameters, "c")));
  CHECK(offset_factor(refit_without(fit, {"one", "two", "three"}), "a") == within(1e-9, 1));
}

TEST_CASE("refused figures and other groups are left alone, on any number of threads") {
  Experiment refused = line("two", "b", 2, 2);
  refused.predict = [](const Parameters&) { return std::vector(20, 0.0); };
  const std::vector<Experiment> experiments{line("one", "a", 2, 0.5), refused};
  CHECK(offset_factor(fitted(experiments).parameters, "b") < 2);
  CHECK(fitted(experiments, 1).parameters.estimates() ==
        fitted(experiments, 3).parameters.estimates());
  CHECK(fit_parameters(experiments, {}, hierarchical_priors({"serving"})).fitted.empty());
}

}  // namespace
}  // namespace fabricast
