#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "calibrate/measurements/scores.hpp"

// Scored tables as `validate` and `fit` print them.
namespace fabricast {

/// `results`, `groups` and `findings`. With `left_out`, which scores the same tables, each entry
/// has that figure too.
Value score_fields(const std::vector<ScoredTable>& tables,
                   const std::vector<ScoredTable>& left_out = {});
/// A line for each machine, group and finding.
std::string score_text(const ScoredTable& table, const ScoredTable* left_out = nullptr);

/// A row's own columns, what was measured and predicted, and how.
Value row_fields(const std::string& table, const RowResult& result);
std::string rows_text(const std::vector<const RowResult*>& results);

/// One warning for each reason why rows were refused, up to a few.
void warn_of_refusals(const ScoredTable& table, Warnings& warnings);

}  // namespace fabricast
