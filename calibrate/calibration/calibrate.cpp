#include "calibrate/calibration/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "calibrate/calibration/benchmarks.hpp"
#include "calibrate/calibration/diagnosis.hpp"
#include "calibrate/calibration/residuals.hpp"
#include "calibrate/calibration/serving_fit.hpp"
#include "calibrate/fit/fitter.hpp"
#include "calibrate/measurements/scores.hpp"
#include "topologies/spec/calibrated.hpp"

namespace fabricast {
namespace {

/// Of one kind of benchmark.
constexpr std::size_t most_figures_fitted = 400;
constexpr double most_independent_figures = 100;
/// One machine strays further from the catalog than the catalog's own uncertainty says.
constexpr double prior_widening = 2;
constexpr double least_calibrated_uncertainty = 0.03;
/// In standard deviations of the prior.
constexpr double surprising_move = 2.5;
/// No healthy, rightly described server is this many times slower or faster than predicted.
constexpr double implausible_serving = 2;
constexpr double suspicious_serving = 1.55;
constexpr double poor_fit = 0.15;
/// A fit may cost the median error this much, since it also minds the other figures.
constexpr double harm = 0.01;

/// The same files must not count twice, so calibrating with them again starts afresh.
Calibration earlier_calibration(const FabricSpec& spec, const Evidence& evidence) {
  const std::vector<std::string>& earlier = spec.calibration.sources;
  const bool repeated =
      !earlier.empty() && std::ranges::all_of(earlier, [&](const std::string& source) {
        return std::ranges::count(evidence.sources, source) > 0;
      });
  return repeated ? Calibration() : spec.calibration;
}

std::optional<Prior> prior_of(const std::string& key, const Parameters& known) {
  const Estimate estimate = known.estimate(key);
  if (definition_of(key).uncertainty == 0) {
    return std::nullopt;
  }
  const double uncertainty =
      estimate.basis == Basis::calibrated
          ? std::max(estimate.uncertainty, least_calibrated_uncertainty)
          : std::max(prior_widening * estimate.uncertainty, least_prior_uncertainty);
  return Prior{.value = estimate.value, .uncertainty = uncertainty};
}

std::vector<RowResult> simulate_with(const Table& table, const Parameters& parameters,
                                     const Workers& workers) {
  return simulate(table, [&](const Machine&) { return std::cref(parameters); }, workers);
}

/// The rows that the simulator refuses, which a calibration leaves out.
std::set<std::size_t> refused_rows(const std::vector<RowResult>& results, Warnings& warnings) {
  std::set<std::size_t> refused;
  for (const auto& [machine, row, outcome, folder] : results) {
    if (outcome.predicted.empty()) {
      refused.insert(row.index);
      warnings.add(fmt::format("some {} figures are left out: {}", machine.name, outcome.refusal));
    }
  }
  return refused;
}

/// Each figure counts as one measurement, up to a limit for each kind.
std::vector<Experiment> experiments_without(Table table, const std::set<std::size_t>& refused) {
  std::map<std::string, double> counts;
  for (Setup& setup : table.setups) {
    std::erase_if(setup.rows, [&](const Row& row) { return refused.contains(row.index); });
    counts[setup.machine.name] += static_cast<double>(setup.rows.size());
  }
  for (Setup& setup : table.setups) {
    for (Row& row : setup.rows) {
      row.figures.front().weight =
          std::min(1.0, counts[setup.machine.name] / most_independent_figures);
    }
  }
  return experiments_of(table, most_figures_fitted);
}

/// Four digits, so that the file is readable and holds exactly what was scored.
double rounded(double value) { return to_number(fmt::format("{:.4g}", value)).value(); }

/// Fits everything, then just what that fit could identify. Returns the latter's estimates.
Estimates fit_parts(const std::vector<Experiment>& experiments, const Parameters& known,
                    const Workers& workers, CalibrationResult& result) {
  FitOptions options{.rounds = 12,
                     .independent_figures = most_independent_figures,
                     .shared_error = 0.01,
                     .least_noise = 0.02,
                     .most_noise = 0.08,
                     .first_noise = 0.16,
                     .convex = true,
                     .workers = workers};
  const Fit wide = fit_parameters(
      experiments, known, [&](const std::string& key) { return prior_of(key, known); }, options);
  const std::set<std::string> identified = identifiable_keys(wide);
  Parameters start = known;
  for (const std::string& key : identified) {
    start.set(key, wide.parameters.estimate(key));
  }
  options.convex = false;
  options.first_noise = 2 * options.least_noise;
  const auto narrow_prior = [&](const std::string& key) {
    return identified.contains(key) ? prior_of(key, known) : std::nullopt;
  };
  const Fit narrow = fit_parameters(experiments, start, narrow_prior, options);

  Estimates estimates;
  for (const FittedParameter& parameter : wide.fitted) {
    const auto refitted = std::ranges::find(narrow.fitted, parameter.key, &FittedParameter::key);
    if (refitted != narrow.fitted.end()) {
      estimates[parameter.key] = {rounded(refitted->value), rounded(parameter.uncertainty),
                                  Basis::calibrated};
    }
    if (parameter.seen) {
      result.parameters.push_back(
          {.key = parameter.key, .identified = estimates.contains(parameter.key)});
    }
  }
  return estimates;
}

double median_error_of(const std::vector<RowResult>& results) {
  std::vector<double> errors(results.size());
  std::ranges::transform(results, errors.begin(),
                         [](const RowResult& row) { return error_of(row); });
  return median(errors);
}

void discard_fit(Estimates& estimates, CalibrationResult& result) {
  estimates.clear();
  for (CalibratedParameter& parameter : result.parameters) {
    parameter.identified = false;
  }
  result.warnings.add(
      "fitting made the median error worse, so every parameter keeps its value; the fabric is "
      "probably not wired as the measured machine is");
}

void warn_of_surprises(const Estimates& estimates, const Parameters& known, Warnings& warnings) {
  for (const auto& [key, estimate] : estimates) {
    const Prior prior = prior_of(key, known).value();
    if (std::abs(std::log(estimate.value / prior.value)) > surprising_move * prior.uncertainty) {
      warnings.add(
          fmt::format("{} came out at {}, far from the expected {:.3g}; the machine may "
                      "be sick, or wired otherwise than its fabric file says",
                      key, estimate.value, prior.value));
    }
  }
}

void add_errors(const std::vector<RowResult>& before, const std::vector<RowResult>& after,
                bool fitted, CalibrationResult& result) {
  struct Errors {
    std::vector<double> before;
    std::vector<double> after;
  };
  std::map<std::string, Errors> kinds;
  Errors all;
  for (std::size_t index = 0; index < after.size(); ++index) {
    if (deviation_of(after[index])) {
      for (Errors* errors : {&all, &kinds[after[index].machine.name]}) {
        errors->before.push_back(error_of(before[index]));
        errors->after.push_back(error_of(after[index]));
      }
    }
  }
  const auto summary = [](const std::string& kind, const Errors& errors) -> CalibrationErrors {
    return {kind, static_cast<int>(errors.after.size()), median(errors.before),
            median(errors.after)};
  };
  result.overall = summary("all", all);
  for (const auto& [kind, errors] : kinds) {
    const double left = result.kinds.emplace_back(summary(kind, errors)).after;
    if (fitted && left > poor_fit) {
      result.warnings.add(
          fmt::format("the calibration still misses the {} figures by {:.0f}%; "
                      "check that the fabric has the measured GPU, CPU and wiring",
                      kind, left * 100));
    }
  }
}

[[noreturn]] void refuse_empty(const Evidence& evidence, const CalibrationResult& result) {
  std::vector<std::string> lines{
      "no figure here can be fitted; calibrate needs collective times, "
      "copy rates or GPU rates that passed validation, or a serving result that the fabric can "
      "run"};
  for (const Fault& fault : result.faults) {
    lines.push_back(fault.message);
  }
  lines.insert(lines.end(), result.warnings.messages().begin(), result.warnings.messages().end());
  throw InputError(join(evidence.sources, ", "), join(lines, "\n  "));
}

/// The estimates that all figures but the served ones give.
Estimates calibrate_parts(Evidence evidence, const Parameters& known, const Workers& workers,
                          CalibrationResult& result) {
  evidence.served.clear();
  const Table table = benchmarks_of(evidence, result.spec);
  const std::vector<RowResult> unfitted = simulate_with(table, known, workers);
  const std::vector<Experiment> experiments =
      experiments_without(table, refused_rows(unfitted, result.warnings));
  if (experiments.empty()) {
    return {};
  }
  Estimates estimates = fit_parts(experiments, known, workers, result);
  Parameters after = known;
  after.set(estimates);
  std::vector<RowResult> fitted = simulate_with(table, after, workers);
  if (median_error_of(fitted) > median_error_of(unfitted) + harm) {
    discard_fit(estimates, result);
    fitted = unfitted;
  }
  warn_of_surprises(estimates, known, result.warnings);
  estimates.merge(residuals_of(fitted));
  return estimates;
}

/// Those that the fabric can run, and that are near enough to its prediction to be its own.
std::vector<ServingTest> believable(const std::vector<ServingTest>& tests, const Parameters& known,
                                    const Workers& workers, CalibrationResult& result) {
  const std::vector<RowResult> rows =
      simulate_with(benchmarks_of({.served = tests}, result.spec), known, workers);
  const std::set<std::size_t> refused = refused_rows(rows, result.warnings);
  std::vector<ServingTest> kept;
  for (std::size_t index = 0; index < tests.size(); ++index) {
    if (refused.contains(index)) {
      continue;
    }
    // Below saturation, arrivals set the throughput of any machine.
    const ServingTest& test = tests[index];
    const std::vector<double>& predicted = rows[index].outcome.predicted;
    const double slowness = test.workload.is_open() && test.tpot && predicted[1] > 0
                                ? in_ms(*test.tpot) / predicted[1]
                                : predicted[0] / test.output_tok_s;
    const double gap = std::max(slowness, 1 / slowness);
    const auto finding = [&](std::string_view outcome) {
      return fmt::format(
          "{}: this run is {:.1f} times as {} as predicted, {}. Check --model, --tp, --replicas, "
          "--weights and the fabric, give with --set any [serving] key that the result does not "
          "show, and test the links with nccl-tests",
          test.place, gap, slowness > 1 ? "slow" : "fast", outcome);
    };
    if (gap < implausible_serving) {
      if (gap > suspicious_serving) {
        result.warnings.add(finding("and the fitted values absorb this"));
      }
      kept.push_back(test);
      continue;
    }
    result.faults.push_back({FaultKind::unexplained, finding("so it is not fitted")});
  }
  return kept;
}

bool links_measured(const Evidence& evidence, const Parameters& known) {
  return evidence.shows_links() || std::ranges::any_of(known.estimates(), [](const auto& entry) {
           return entry.second.basis == Basis::calibrated &&
                  entry.second.uncertainty < least_prior_uncertainty &&
                  definition_of(entry.first).group == "collectives";
         });
}

/// The estimates that the served figures give, once `known` has all that the others say.
Estimates calibrate_engine(const Evidence& evidence, const Parameters& known,
                           const Workers& workers, CalibrationResult& result) {
  const std::vector<ServingTest> tests = believable(evidence.served, known, workers, result);
  if (tests.empty()) {
    return {};
  }
  Estimates estimates =
      fit_serving(tests, result.spec, known, links_measured(evidence, known), workers);
  for (auto& [key, estimate] : estimates) {
    estimate = {rounded(estimate.value), rounded(estimate.uncertainty), Basis::calibrated};
    result.parameters.push_back({.key = key, .identified = true});
  }
  const double left = Parameters::catalog().estimate("calibrated_error").value;
  Parameters after = known;
  after.set(estimates);
  // A run that the fit still misses earns no narrower interval.
  for (const RowResult& fitted :
       simulate_with(benchmarks_of({.served = tests}, result.spec), after, workers)) {
    if (error_of(fitted) < poor_fit) {
      estimates[calibrated_error_key(tests[fitted.row.index].deployment)] = {left, 0,
                                                                             Basis::calibrated};
    }
  }
  return estimates;
}

/// What the errors are reported on: the trusted figures, or for want of any the others.
Evidence scored_figures(Evidence all, const Evidence& trusted) {
  all.sweeps.insert(all.sweeps.end(), all.foreign_sweeps.begin(), all.foreign_sweeps.end());
  return trusted.has_figures() ? trusted : all;
}

}  // namespace

CalibrationResult calibrate(const Evidence& evidence, const FabricSpec& spec,
                            const Workers& workers) {
  Calibration calibration = earlier_calibration(spec, evidence);
  const Parameters known = catalog_under(calibration);
  const Diagnosis diagnosis = diagnose(evidence, spec, known, workers);
  CalibrationResult result{
      .spec = diagnosis.spec, .faults = diagnosis.faults, .warnings = evidence.warnings};
  result.warnings.add(diagnosis.warnings);

  Estimates estimates = calibrate_parts(diagnosis.trusted, known, workers, result);
  Parameters after = known;
  after.set(estimates);
  for (const auto& [key, estimate] : calibrate_engine(diagnosis.trusted, after, workers, result)) {
    after.set(key, estimates[key] = estimate);
  }
  const Evidence scored = scored_figures(evidence, diagnosis.trusted);
  const std::vector<RowResult> fitted =
      simulate_with(benchmarks_of(scored, diagnosis.spec), after, workers);
  if (refused_rows(fitted, result.warnings).size() == fitted.size()) {
    refuse_empty(evidence, result);
  }
  for (const auto& [key, estimate] : estimates) {
    calibration.parameters[key] = estimate;
  }
  for (const std::string& source : evidence.sources) {
    if (std::ranges::count(calibration.sources, source) == 0) {
      calibration.sources.push_back(source);
    }
  }
  result.spec.calibration = calibration;

  const Parameters before = catalog_under(spec.calibration);
  for (CalibratedParameter& parameter : result.parameters) {
    parameter.before = before.estimate(parameter.key).value;
    parameter.after = after.estimate(parameter.key).value;
    parameter.uncertainty = after.estimate(parameter.key).uncertainty;
  }
  add_errors(simulate_with(benchmarks_of(scored, spec), before, workers), fitted,
             !result.parameters.empty(), result);
  return result;
}

}  // namespace fabricast
