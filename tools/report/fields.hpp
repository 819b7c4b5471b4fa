#pragma once

#include "base/value.hpp"
#include "scenarios/studies/compare/comparison.hpp"
#include "scenarios/studies/plan/ranking.hpp"

// The JSON of `compare` and `plan`.
namespace fabricast {

Value comparison_fields(const Scenario& scenario, const Comparison& comparison);
Value plan_fields(const Plan& plan, const Ranking& ranking);

}  // namespace fabricast
