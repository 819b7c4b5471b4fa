#include "calibrate/measurements/intervals.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>

#include "base/json.hpp"
#include "base/statistics.hpp"
#include "calibrate/measurements/scores.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {
namespace {

constexpr std::size_t fewest_rows = 20;

/// A row, or the ratio of a row to `other`.
struct Trial {
  const RowResult* row = nullptr;
  const RowResult* other = nullptr;

  [[nodiscard]] bool is_predicted() const {
    const auto predicted = [](const RowResult* it) { return it->outcome.errors != nullptr; };
    return predicted(row) && (other == nullptr || predicted(other));
  }
  [[nodiscard]] double log_error() const {
    const auto of = [](const RowResult* it) { return std::log1p(deviation_of(*it).value_or(0)); };
    return std::abs(of(row) - (other != nullptr ? of(other) : 0));
  }
  [[nodiscard]] ErrorSources errors() const {
    ErrorSources errors = *row->outcome.errors;
    if (other != nullptr) {
      errors.fixed = terms_of_ratio(errors.fixed, other->outcome.errors->fixed);
      for (const auto& [key, theirs] : other->outcome.errors->sized) {
        ErrorSources::Sized& own = errors.sized.try_emplace(key, theirs.size).first->second;
        own.weights = terms_of_ratio(own.weights, theirs.weights);
      }
    }
    return errors;
  }
};

std::vector<Trial> trials_of(const std::vector<RowResult>& results, Ratios ratios) {
  std::vector<Trial> trials;
  std::map<std::string, std::vector<const RowResult*>> same_runs;
  for (const RowResult& result : results) {
    trials.push_back({&result});
    if (ratios == Ratios::ignored) {
      continue;
    }
    Value run = result.row.columns;
    for (const char* incidental : {"source", "measured_ttft_ms"}) {
      run.erase(incidental);
    }
    std::vector<const RowResult*>& earlier = same_runs[result.row.quantity + to_json(run)];
    for (const RowResult* other : earlier) {
      if (other->machine.name != result.machine.name) {
        trials.push_back({&result, other});
      }
    }
    earlier.push_back(&result);
  }
  return trials;
}

/// A trial's variance is `fixed`, plus each of `variances` times the square of its size.
struct Sample {
  double error = 0;
  double weight = 0;
  double fixed = 0;
  std::vector<std::pair<std::size_t, double>> variances;
};

struct Samples {
  std::vector<Sample> samples;
  /// The position of each size among the others.
  std::map<std::string, std::size_t> keys;
};

/// The rows of a machine weigh as the square root of their number, midway between counting rows
/// and counting machines; so do the ratios of two machines. All ratios weigh at most as all rows.
Samples samples_of(std::vector<Trial> trials) {
  std::erase_if(trials, [](const Trial& trial) { return !trial.is_predicted(); });
  const auto machines_of = [](const Trial& trial) {
    return std::set{trial.row->machine.name,
                    (trial.other != nullptr ? trial.other : trial.row)->machine.name};
  };
  std::map<std::set<std::string>, double> counts;
  for (const Trial& trial : trials) {
    ++counts[machines_of(trial)];
  }
  double of_rows = 0;
  double of_ratios = 0;
  for (const auto& [machines, count] : counts) {
    (machines.size() == 1 ? of_rows : of_ratios) += std::sqrt(count);
  }
  Samples all;
  for (const Trial& trial : trials) {
    const ErrorSources errors = trial.errors();
    const double share = trial.other != nullptr ? std::min(1.0, of_rows / of_ratios) : 1;
    Sample sample{.error = trial.log_error(),
                  .weight = share / std::sqrt(counts[machines_of(trial)]),
                  .fixed = std::pow(deviation_of(errors.fixed), 2)};
    for (const auto& [key, group] : errors.sized) {
      sample.variances.emplace_back(all.keys.emplace(key, all.keys.size()).first->second,
                                    std::pow(deviation_of(group.weights), 2));
    }
    all.samples.push_back(std::move(sample));
  }
  return all;
}

/// The quantile loss, which is least for intervals that hold 80% of the weight and are no wider
/// than that needs.
double interval_loss(const std::vector<Sample>& samples, const std::vector<double>& sizes) {
  double loss = 0;
  for (const Sample& sample : samples) {
    double variance = sample.fixed;
    for (const auto& [index, unit] : sample.variances) {
      variance += unit * sizes[index] * sizes[index];
    }
    const double beyond = sample.error - eighty_percent * std::sqrt(variance);
    loss += sample.weight * std::max(0.8 * beyond, -0.2 * beyond);
  }
  return loss;
}

/// Scales each set of sizes up or down, in ever finer steps, for as long as `loss` falls.
void descend(std::vector<double>& sizes, const std::vector<std::vector<std::size_t>>& sets,
             const std::function<double(const std::vector<double>&)>& loss) {
  double least = loss(sizes);
  for (const double step : {1.5, 1.15, 1.03}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (const std::vector<std::size_t>& set : sets) {
        for (const double factor : {step, 1 / step}) {
          std::vector<double> tried = sizes;
          for (const std::size_t index : set) {
            tried[index] = std::clamp(tried[index] * factor, 0.01, 1.0);
          }
          if (const double now = loss(tried); now < least) {
            least = now;
            sizes = std::move(tried);
            moved = true;
          }
        }
      }
    }
  }
}

}  // namespace

Estimates error_sizes(const std::vector<RowResult>& results, Ratios ratios) {
  // Halving or doubling a size must gain as much as about ten rows of one machine can show.
  constexpr double pull_to_common = 0.1;
  const Samples all = samples_of(trials_of(results, ratios));
  if (all.samples.size() < fewest_rows || all.keys.empty()) {
    return {};
  }
  std::vector<std::vector<std::size_t>> each;
  std::vector<std::size_t> together;
  for (const auto& [key, index] : all.keys) {
    each.push_back({index});
    together.push_back(index);
  }
  std::vector<double> sizes(all.keys.size(), 0.15);
  descend(sizes, {together}, [&](const auto& tried) { return interval_loss(all.samples, tried); });
  const double common = sizes.front();
  each.push_back(together);
  descend(sizes, each, [&](const std::vector<double>& tried) {
    double loss = interval_loss(all.samples, tried);
    for (const double size : tried) {
      loss += pull_to_common * std::pow(std::log(size / common), 2);
    }
    return loss;
  });
  Estimates estimates;
  for (const auto& [key, index] : all.keys) {
    // For the members that no row has.
    estimates.try_emplace(definition_of(key).name, Estimate{common, 0, Basis::fitted});
    estimates[key] = {sizes[index], 0, Basis::fitted};
  }
  return estimates;
}

std::vector<Finding> interval_findings(const std::vector<RowResult>& results, Ratios ratios) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> inside;
  for (const Trial& trial : trials_of(results, ratios)) {
    const bool ratio = trial.other != nullptr;
    const bool nvlink =
        trial.row->machine.group == "nvlink" || (ratio && trial.other->machine.group == "nvlink");
    const std::string name = ratio ? "ratio_interval_coverage" : "interval_coverage";
    const std::string about = ratio ? "Ratios between two machines within their 80% interval"
                                    : "Runs within their 80% interval";
    const bool held = trial.is_predicted() &&
                      trial.log_error() <= eighty_percent * deviation_of(trial.errors().terms());
    inside[{name, about}].push_back(held ? 1 : 0);
    inside[{name + (nvlink ? "_nvlink" : "_pcie"), about + (nvlink ? ", NVLink" : ", PCIe")}]
        .push_back(held ? 1 : 0);
  }
  std::vector<Finding> findings;
  findings.reserve(inside.size());
  for (const auto& [label, hits] : inside) {
    findings.push_back({label.first, label.second, mean(hits)});
  }
  return findings;
}

}  // namespace fabricast
