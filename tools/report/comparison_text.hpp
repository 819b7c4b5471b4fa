#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/compare/comparison.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {

/// What a comparison found, in a few plain sentences.
std::vector<std::string> answer_of(const Scenario& scenario, const Comparison& comparison);

/// What the grid's loads are: "concurrency", or with arrival rates among them "load".
std::string load_name(const Scenario& scenario);
/// "holds", "fails" or "cannot be told".
std::string verdict_text(std::optional<bool> holds);
/// "at least +38%".
std::string claimed_text(const Check& check);
std::string simulated_text(const CheckVerdict& verdict);
Rows what_if_rows(const Comparison& comparison);

/// The whole comparison for a terminal, the answer first.
std::string comparison_text(const Scenario& scenario, const Comparison& comparison);

}  // namespace fabricast
