#pragma once

#include <string>

#include "scenarios/studies/compare/comparison.hpp"
#include "scenarios/studies/plan/ranking.hpp"

// Self-contained HTML pages for someone who signs the order.
namespace fabricast {

std::string comparison_report(const Scenario& scenario, const Comparison& comparison);
std::string plan_report(const Plan& plan, const Ranking& ranking, std::size_t picked);

}  // namespace fabricast
