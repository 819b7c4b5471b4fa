#include "scenarios/studies/plan/ranking.hpp"

#include <algorithm>
#include <cmath>

#include "scenarios/studies/plan/sensitivity.hpp"

namespace fabricast {
namespace {

Option priced(const Plan& plan, Offer offer) {
  const Candidate& candidate = plan.candidates[offer.candidate];
  const Ownership system{
      candidate.ownership.price,
      candidate.ownership.power - (candidate.power_stated ? Power() : offer.below_rating)};
  const Sample throughput{offer.point.output_tok_s, offer.terms};
  const double demand = plan.demand_tok_s.value_or(throughput.size);
  const double servers = std::ceil(demand / throughput.size);
  const Ownership fleet{system.price * servers, system.power * (demand / throughput.size)};
  const TokenCost parts = token_cost(plan.economics, system, throughput.size);
  std::vector<OperatingPoint> frontier = frontier_of(plan.mix, offer.curves);
  return {.name = candidate.fabric.id,
          .ownership = system,
          .offer = std::move(offer),
          .frontier = std::move(frontier),
          .output_tok_s = throughput.figure(),
          .cost_parts = parts,
          .cost = Sample{parts.total(), throughput.terms}.figure(),
          .servers = servers,
          .cost_at_demand = token_cost(plan.economics, fleet, demand).total(),
          .tokens_per_joule = throughput.size / in_watts(system.power)};
}

std::optional<Figure> break_even_price(const Plan& plan, const Option& own, const Option& rival) {
  const auto price_at = [&](double tok_s) {
    return std::max(0.0,
                    price_for_cost(plan.economics, own.ownership.power, tok_s, rival.cost.value));
  };
  // Only the errors that the two do not share can move it.
  const auto [tok_s, range] =
      Sample{own.output_tok_s.value, terms_of_ratio(own.offer.terms, rival.offer.terms)}.figure();
  const Figure price{price_at(tok_s), {price_at(range.low), price_at(range.high)}};
  return price.value > 0 ? std::optional(price) : std::nullopt;
}

/// Leaves out each option whose figures are those of a better one, as when a setting has no effect.
std::vector<const Option*> distinct(const std::vector<Option>& options) {
  std::vector<const Option*> all;
  for (const Option& option : options) {
    if (all.empty() || all.back()->cost.value != option.cost.value ||
        all.back()->output_tok_s.value != option.output_tok_s.value) {
      all.push_back(&option);
    }
  }
  return all;
}

void hold_contest(const Plan& plan, Ranking& ranking) {
  const std::vector<const Option*> rivals = distinct(ranking.options);
  if (rivals.size() < 2) {
    return;
  }
  const Option& winner = *rivals[0];
  const Option& runner_up = *rivals[1];
  for (Option& option : ranking.options) {
    const bool ties = option.cost.value == winner.cost.value && &option < &runner_up;
    option.break_even_price = break_even_price(plan, option, ties ? runner_up : winner);
    if (!ties) {
      option.chance_cheaper =
          chance_above_one(winner.cost.value / option.cost.value,
                           terms_of_ratio(option.offer.terms, winner.offer.terms));
    }
  }
  const auto second = static_cast<std::size_t>(&runner_up - &winner);
  ranking.contest = {
      .runner_up = second,
      .faster = runner_up.output_tok_s.value > winner.output_tok_s.value ? second : 0,
      .chance_to_stay_ahead = chance_to_stay_ahead(rivals),
      .flips = find_flips(plan, rivals)};
  ranking.warnings.add(runner_up.offer.warnings);
}

}  // namespace

Ranking rank(const Plan& plan, SearchResult found) {
  Ranking ranking{.rejected = std::move(found.rejected),
                  .combinations = found.combinations,
                  .warnings = plan.warnings};
  std::vector<Option>& options = ranking.options;
  for (Offer& offer : found.offers) {
    options.push_back(priced(plan, std::move(offer)));
  }
  if (options.empty()) {
    ranking.warnings.add("every candidate was rejected; see the reasons");
    return ranking;
  }
  std::ranges::stable_sort(options, {}, [](const Option& option) { return option.cost.value; });
  ranking.cheapest_at_demand =
      std::ranges::min_element(options, {}, &Option::cost_at_demand) - options.begin();
  warn_of_invented_gpu(plan.candidates[options.front().offer.candidate].fabric, ranking.warnings);
  ranking.warnings.add(options.front().offer.warnings);
  hold_contest(plan, ranking);
  return ranking;
}

}  // namespace fabricast
