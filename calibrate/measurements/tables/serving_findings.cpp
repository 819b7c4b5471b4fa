#include "calibrate/measurements/tables/serving_findings.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <string>

#include "base/json.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "calibrate/measurements/intervals.hpp"
#include "calibrate/measurements/scores.hpp"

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

}  // namespace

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
  std::ranges::move(interval_findings(results, Ratios::judged), std::back_inserter(findings));
  return findings;
}

}  // namespace fabricast
