#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/ranking.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {

/// The first `count` options. If there are more, as in a grid, those that are only a dearer copy of
/// a better one, with the same GPUs and speed, are passed over.
std::vector<const Option*> highlights_of(const Plan& plan, const Ranking& ranking,
                                         std::size_t count);
/// Those on the front of price against tokens/s, the cheapest first.
std::vector<const Option*> front_of(const Ranking& ranking);
/// "128,000", or "21.50 an hour".
std::string price_of(const Option& option);
/// Of each model, with a star if it is tuned.
std::string layouts_of(const Option& option);
/// How each runs, and what its tokens cost.
Rows figure_rows(const Plan& plan, const std::vector<const Option*>& options);
/// What to order, for all of the option's servers.
Rows parts_rows(const Plan& plan, const Option& option);

/// The ranking for a terminal: the answer first, and last the `picked` option's parts and command.
std::string plan_text(const Plan& plan, const Ranking& ranking, std::size_t picked);

}  // namespace fabricast
