#pragma once

#include <vector>

#include "scenarios/studies/plan/ranking.hpp"

// Both take two or more distinct options, the lowest cost first.
namespace fabricast {

/// That the first option has the lowest cost of all, given the errors of their throughputs.
double chance_to_stay_ahead(const std::vector<const Option*>& options);

/// Moves each input of the plan away from its value, both ways, until another option wins.
std::vector<Flip> find_flips(const Plan& plan, const std::vector<const Option*>& options);

}  // namespace fabricast
