#include "calibrate/measurements/tables/serving_findings.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string>

#include "base/json.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/scores.hpp"
#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {
namespace {

std::vector<double> ttft_errors(const std::vector<RowResult>& results) {
  std::vector<double> errors;
  for (const auto& [machine, row, outcome, folder] : results) {
    if (row.figures.size() > 1) {
      const double predicted = outcome.predicted.empty() ? 0 : outcome.predicted[1];
      errors.push_back(std::abs(predicted / row.figures[1].measured - 1));
    }
  }
  return errors;
}

/// Of the ratio between the same run on one server with and without NVLink.
std::vector<double> nvlink_gain_errors(const std::vector<RowResult>& results) {
  std::map<std::string, std::map<std::string, std::optional<double>>> runs;
  for (const RowResult& result : results) {
    Value run = result.row.columns;
    run.erase("measured_ttft_ms");
    runs[result.machine.server + to_json(run)][result.machine.group] = deviation_of(result);
  }
  std::vector<double> errors;
  for (const auto& [run, deviations] : runs) {
    if (deviations.size() == 2) {
      const std::optional<double> on = deviations.at("nvlink");
      const std::optional<double> off = deviations.at("pcie");
      errors.push_back(on && off ? std::abs((1 + *on) / (1 + *off) - 1) : 1);
    }
  }
  return errors;
}

/// For two layouts of one run on the same GPUs, where one has more stages and the other more tensor
/// parallelism: 1 if they are ranked as measured, else 0. Only on servers that were measured with
/// NVLink and without.
std::vector<double> pipeline_rankings(const std::vector<RowResult>& results,
                                      const std::string& group) {
  struct Ranked {
    double tp = 0;
    double pp = 0;
    double measured = 0;
    double predicted = 0;
  };
  std::map<std::string, std::set<std::string>> groups;
  for (const RowResult& result : results) {
    groups[result.machine.server].insert(result.machine.group);
  }
  std::map<std::string, std::vector<Ranked>> runs;
  for (const auto& [machine, row, outcome, folder] : results) {
    if (machine.group == group && groups[machine.server].size() > 1 && !outcome.predicted.empty()) {
      const auto ways = [&row = row](const char* column) {
        return to_number(row.columns.at(column).as_text()).value_or(1);
      };
      std::string key = machine.name + std::to_string(ways("tp") * ways("pp") * ways("replicas"));
      for (const char* column :
           {"model", "weights", "engine", "input", "concurrency", "gpus", "source"}) {
        key += to_json(row.columns.at(column));
      }
      runs[key].push_back({ways("tp"), ways("pp"), row.figures[0].measured, outcome.predicted[0]});
    }
  }
  std::vector<double> agreements;
  for (const auto& [key, layouts] : runs) {
    for (const Ranked& a : layouts) {
      for (const Ranked& b : layouts) {
        if (a.pp > b.pp && a.tp < b.tp) {
          agreements.push_back((a.measured > b.measured) == (a.predicted > b.predicted) ? 1 : 0);
        }
      }
    }
  }
  return agreements;
}

double log_error_of(const RowResult& result) { return std::abs(std::log1p(*deviation_of(result))); }

/// 1 for each row within its interval, else 0. A TPOT gets the interval of its run's throughput.
std::vector<double> within_intervals(const std::vector<RowResult>& results) {
  std::vector<double> inside(results.size());
  std::ranges::transform(results, inside.begin(), [](const RowResult& result) {
    return deviation_of(result) &&
           log_error_of(result) <=
               std::log(result.outcome.details.at("interval_factor").as_number());
  });
  return inside;
}

struct IntervalSample {
  double error = 0;
  double parts = 0;
  double compute = 0;
  double communication = 0;
  double weight = 0;
};

/// The quantile loss, which is least for intervals that hold 80% of the weight and are no wider
/// than that needs.
double interval_loss(const std::vector<IntervalSample>& samples, double compute,
                     double communication) {
  double loss = 0;
  for (const IntervalSample& sample : samples) {
    const double beyond =
        sample.error - eighty_percent * std::hypot(sample.parts, compute * sample.compute,
                                                   communication * sample.communication);
    loss += sample.weight * std::max(0.8 * beyond, -0.2 * beyond);
  }
  return loss;
}

}  // namespace

Estimates serving_error_sizes(const std::vector<RowResult>& results) {
  constexpr std::size_t fewest_rows = 20;
  std::map<std::string, double> rows;
  for (const RowResult& result : results) {
    ++rows[result.machine.name];
  }
  std::vector<IntervalSample> samples;
  for (const RowResult& result : results) {
    if (deviation_of(result)) {
      const auto detail = [&](const char* key) {
        return result.outcome.details.at(key).as_number();
      };
      // Midway between counting each row and counting each machine.
      samples.push_back({log_error_of(result), detail("parts_error"),
                         detail("compute_error_weight"), detail("communication_error_weight"),
                         1 / std::sqrt(rows[result.machine.name])});
    }
  }
  Estimates best;
  double least = std::numeric_limits<double>::infinity();
  // Each from 0.02 to 0.8, in steps of 5%.
  constexpr int sizes = 77;
  const auto size = [](int step) { return 0.02 * std::pow(1.05, step); };
  for (int pair = 0; pair < sizes * sizes && samples.size() >= fewest_rows; ++pair) {
    const double compute = size(pair / sizes);
    const double communication = size(pair % sizes);
    if (const double loss = interval_loss(samples, compute, communication); loss < least) {
      least = loss;
      best = {{"compute_error", {compute, 0, Basis::fitted}},
              {"communication_error", {communication, 0, Basis::fitted}}};
    }
  }
  return best;
}

std::vector<Finding> serving_findings(const std::vector<RowResult>& results) {
  std::vector<Finding> findings;
  const auto add_median = [&](const char* name, const char* about, std::vector<double> errors) {
    if (!errors.empty()) {
      findings.push_back({name, about, median(std::move(errors))});
    }
  };
  add_median("ttft_median_error", "Median error of TTFT", ttft_errors(results));
  add_median("nvlink_gain_median_error", "Median error of the gain from NVLink",
             nvlink_gain_errors(results));
  const auto add_share = [&](const char* name, const char* about, const std::vector<double>& hits) {
    if (!hits.empty()) {
      findings.push_back({name, about, mean(hits)});
    }
  };
  add_share("pipelines_ranked_with_nvlink",
            "Pipelines ranked against tensor parallelism as measured, NVLink on",
            pipeline_rankings(results, "nvlink"));
  add_share("pipelines_ranked_without_nvlink",
            "Pipelines ranked against tensor parallelism as measured, NVLink off",
            pipeline_rankings(results, "pcie"));
  add_share("interval_coverage", "Runs within their 80% interval", within_intervals(results));
  return findings;
}

}  // namespace fabricast
