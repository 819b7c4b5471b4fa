#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/ranking.hpp"
#include "tools/report/wording.hpp"

namespace fabricast {

/// What to buy and how sure that is, in a few plain sentences.
std::vector<std::string> answer_of(const Plan& plan, const Ranking& ranking);
/// "the price of hgx-h100 is 12% lower".
std::string change_text(const Flip& flip);
/// The first `count` options. If there are more, as in a grid, those that are only a dearer copy of
/// a better one, with the same GPUs and speed, are passed over.
std::vector<const Option*> highlights_of(const Plan& plan, const Ranking& ranking,
                                         std::size_t count);
/// Never quite "0%" or "100%".
std::string chance_text(double chance);

/// The ranking for a terminal, the answer first.
std::string plan_text(const Plan& plan, const Ranking& ranking);

}  // namespace fabricast
