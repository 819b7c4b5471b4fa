#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/measurements/table.hpp"

namespace fabricast {

/// Predicted over measured, less one, of the row's first figure. Empty for a refused row.
std::optional<double> deviation_of(const RowResult& result);
/// The size of the deviation; a refused row counts as 100%.
double error_of(const RowResult& result);

struct MachineScore {
  Machine machine;
  int rows = 0;
  int refused = 0;
  double median_error = 0;
  double p90_error = 0;
  /// The median deviation of the rows that were not refused.
  double bias = 0;
  /// The first that has rows of it.
  std::string folder;
};

struct GroupScore {
  std::string group;
  int machines = 0;
  /// The mean of its machines' median errors, so that many rows cannot hide a machine with few.
  double score = 0;
};

/// The mean of the median errors of the machines that have rows in one folder, on those rows.
struct FolderScore {
  std::string folder;
  int machines = 0;
  double score = 0;
};

struct ScoredTable {
  std::string name;
  std::vector<RowResult> rows;
  /// By group, then by name.
  std::vector<MachineScore> machines;
  std::vector<GroupScore> groups;
  /// Empty unless the rows come from several folders.
  std::vector<FolderScore> folders;
  std::vector<Finding> findings;
};

ScoredTable score(const Table& table, std::vector<RowResult> results);

}  // namespace fabricast
