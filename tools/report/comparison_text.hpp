#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/compare/comparison.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {

/// What the grid's loads are: "concurrency", or with arrival rates among them "load".
std::string load_name(const Scenario& scenario);
/// "at least +38%".
std::string claimed_text(const Check& check);
std::string simulated_text(const CheckVerdict& verdict);
/// Whether cell_rows says more than a table of gains would: of training, or of latency.
bool lists_each_cell(const Scenario& scenario, const Comparison& comparison);
/// A row for each cell, after a line that says what they all share.
std::pair<std::string, Rows> cell_rows(const Scenario& scenario, const Comparison& comparison);
Rows what_if_rows(const Comparison& comparison);

/// The whole comparison for a terminal, the answer first.
std::string comparison_text(const Scenario& scenario, const Comparison& comparison);

}  // namespace fabricast
