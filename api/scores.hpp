#pragma once

#include <optional>

#include "base/error.hpp"
#include "calibrate/measurements/scores.hpp"

// What `validate` and `fit` share.
namespace fabricast {

/// `results`, `groups` and `findings`. With `left_out`, which scores the same tables, each entry
/// has that figure too.
Value score_fields(const std::vector<ScoredTable>& tables,
                   const std::vector<ScoredTable>& left_out = {});
/// A row's own columns, what was measured and predicted, and how.
Value row_fields(const std::string& table, const RowResult& result);
/// One warning for each reason why rows were refused, up to a few.
void warn_of_refusals(const ScoredTable& table, Warnings& warnings);

}  // namespace fabricast
