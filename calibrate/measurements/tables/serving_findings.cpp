#include "calibrate/measurements/tables/serving_findings.hpp"

#include <cmath>
#include <map>
#include <string>

#include "base/json.hpp"
#include "base/statistics.hpp"
#include "calibrate/measurements/scores.hpp"

namespace fabricast {
namespace {

std::vector<double> ttft_errors(const std::vector<RowResult>& results) {
  std::vector<double> errors;
  for (const auto& [machine, row, outcome] : results) {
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
  return findings;
}

}  // namespace fabricast
