#include "calibrate/measurements/scores.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "base/statistics.hpp"

namespace fabricast {
namespace {

MachineScore machine_score(const std::vector<const RowResult*>& results) {
  std::vector<double> errors;
  std::vector<double> deviations;
  for (const RowResult* result : results) {
    errors.push_back(error_of(*result));
    if (const auto deviation = deviation_of(*result)) {
      deviations.push_back(*deviation);
    }
  }
  return {.machine = results.front()->machine,
          .rows = static_cast<int>(errors.size()),
          .refused = static_cast<int>(errors.size() - deviations.size()),
          .median_error = median(errors),
          .p90_error = quantile(errors, 0.9),
          .bias = median(deviations),
          .folder = results.front()->folder};
}

std::vector<FolderScore> folder_scores(const std::vector<RowResult>& results) {
  std::map<std::string, std::map<std::string, std::vector<double>>> errors;
  for (const RowResult& result : results) {
    errors[result.folder][result.machine.name].push_back(error_of(result));
  }
  std::vector<FolderScore> scores;
  for (const auto& [folder, machines] : errors) {
    std::vector<double> medians;
    for (const auto& [name, own] : machines) {
      medians.push_back(median(own));
    }
    scores.push_back({folder, static_cast<int>(medians.size()), mean(medians)});
  }
  return scores.size() > 1 ? scores : std::vector<FolderScore>();
}

}  // namespace

std::optional<double> deviation_of(const RowResult& result) {
  if (result.outcome.predicted.empty()) {
    return std::nullopt;
  }
  return result.outcome.predicted.front() / result.row.figures.front().measured - 1;
}

double error_of(const RowResult& result) { return std::abs(deviation_of(result).value_or(1)); }

ScoredTable score(const Table& table, std::vector<RowResult> results) {
  ScoredTable scored{.name = table.name, .rows = std::move(results)};
  std::map<std::string, std::map<std::string, std::vector<const RowResult*>>> groups;
  for (const RowResult& result : scored.rows) {
    groups[result.machine.group][result.machine.name].push_back(&result);
  }
  for (const auto& [group, machines] : groups) {
    std::vector<double> medians;
    for (const auto& [name, own] : machines) {
      medians.push_back(scored.machines.emplace_back(machine_score(own)).median_error);
    }
    scored.groups.push_back({group, static_cast<int>(medians.size()), mean(medians)});
  }
  scored.folders = folder_scores(scored.rows);
  if (table.review) {
    scored.findings = table.review(scored.rows);
  }
  return scored;
}

}  // namespace fabricast
