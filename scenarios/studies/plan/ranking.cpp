#include "scenarios/studies/plan/ranking.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/launch.hpp"
#include "scenarios/studies/plan/sensitivity.hpp"
#include "scenarios/studies/words.hpp"

namespace fabricast {
namespace {

Ownership in_use(const Candidate& candidate, Power below_rating) {
  Ownership system = candidate.ownership;
  system.power -= candidate.power_stated ? Power() : below_rating;
  return system;
}

std::optional<double> cost_of(const Plan& plan, const Offer& offer,
                              const std::optional<Fallback>& run) {
  if (!run) {
    return std::nullopt;
  }
  const Ownership system = in_use(plan.candidates[offer.candidate], run->below_rating);
  return token_cost(plan.economics, system, run->tok_s).total();
}

Option priced(const Plan& plan, Offer offer) {
  const Candidate& candidate = plan.candidates[offer.candidate];
  const Ownership system = in_use(candidate, offer.below_rating);
  const Sample throughput{offer.point.output_tok_s, offer.terms};
  const TokenCost parts = token_cost(plan.economics, system, throughput.size);
  Option option{.name = candidate.fabric.id,
                .ownership = system,
                .frontier = frontier_of(plan.mix, offer.curves),
                .output_tok_s = throughput.figure(),
                .cost_parts = parts,
                .cost = Sample{parts.total(), throughput.terms}.figure(),
                .stock_cost = cost_of(plan, offer, offer.stock),
                .servers = static_cast<double>(offer.runs.size()),
                .cost_at_demand = parts.total(),
                .tokens_per_joule = throughput.size / in_watts(system.power)};
  if (const std::optional<double> demand = plan.demand_tok_s) {
    const double busy = *demand / throughput.size;
    option.servers = 0;
    for (const ChosenRun& run : offer.runs) {
      option.servers += std::ceil(busy * run.time_share);
    }
    const Ownership fleet{system.price * option.servers, system.power * busy, system.rented};
    option.cost_at_demand = token_cost(plan.economics, fleet, *demand).total();
  }
  if (plan.training && plan.training->tokens) {
    option.job_time = plan.training->time_at(throughput.size);
    option.job_cost = parts.total() * *plan.training->tokens / 1e6;
  }
  option.offer = std::move(offer);
  return option;
}

/// Each limit that the purchase passes, and by how much; empty if none.
std::string limits_passed(const Plan& plan, const Option& option) {
  const PurchaseLimits& limits = plan.limits;
  const std::string servers = counted(static_cast<std::size_t>(option.servers), "server");
  const auto passes = [&](auto amount, auto limit) {
    return limit && amount > *limit && !option.ownership.rented;
  };
  std::vector<std::string> reasons;
  if (const double price = option.servers * option.ownership.price; passes(price, limits.budget)) {
    reasons.push_back(fmt::format(
        "too dear: {} for {} {}, {} over the budget of {}", servers, figure_text(price),
        plan.economics.currency, figure_text(price - *limits.budget), figure_text(*limits.budget)));
  }
  if (const Power draw = option.ownership.power * option.servers; passes(draw, limits.power)) {
    reasons.push_back(fmt::format("too much power: {} W for {}, {} W over the power limit of {} W",
                                  figure_text(in_watts(draw)), servers,
                                  figure_text(in_watts(draw - *limits.power)),
                                  figure_text(in_watts(*limits.power))));
  }
  if (limits.time && option.job_time > limits.time) {
    reasons.push_back(fmt::format(
        "too slow: the job takes {}, {} over the limit of {}", long_time_text(*option.job_time),
        share_text(*option.job_time / *limits.time - 1), long_time_text(*limits.time)));
  }
  return join(reasons, "; ");
}

void warn_of_peak_power(const Plan& plan, const Option& winner, Warnings& warnings) {
  const Power rated = plan.candidates[winner.offer.candidate].ownership.power * winner.servers;
  if (plan.limits.power && rated > *plan.limits.power && !winner.ownership.rented) {
    warnings.add(fmt::format(
        "{} meets the power limit on average, but its parts are rated at {} W in all; cap its "
        "GPUs with gpu.power_limit if the rack cannot take peaks",
        winner.name, figure_text(in_watts(rated))));
  }
}

void mark_front(std::vector<Option>& options) {
  std::vector<Option*> for_sale;
  for (Option& option : options) {
    if (!option.ownership.rented) {
      for_sale.push_back(&option);
    }
  }
  std::ranges::stable_sort(for_sale, {}, [](const Option* option) {
    return std::pair(option->ownership.price, -option->output_tok_s.value);
  });
  double fastest = 0;
  for (Option* option : for_sale) {
    option->on_front = option->output_tok_s.value > fastest * (1 + same_speed);
    fastest = option->on_front ? option->output_tok_s.value : fastest;
  }
}

/// The purchase's part of a token's cost falls with the utilisation, and rent does not.
void weigh_renting(const Plan& plan, std::vector<Option>& options) {
  for (Option& option : options) {
    const auto other = std::ranges::find(options, !option.ownership.rented,
                                         [](const Option& it) { return it.ownership.rented; });
    if (other == options.end()) {
      return;
    }
    const TokenCost& own = (option.ownership.rented ? *other : option).cost_parts;
    const double left = (option.ownership.rented ? option : *other).cost.value - own.electricity;
    if (const double at_full_use = own.purchase * plan.economics.utilisation; at_full_use <= left) {
      option.break_even_utilisation = at_full_use / left;
    }
  }
}

/// Leaves out each option that repeats a better one, as when a setting or a link does nothing.
/// A design's wiring repeats a cheaper one too, if it is no faster whatever the errors are.
std::vector<const Option*> distinct(const Plan& plan, const std::vector<Option>& options) {
  const auto near = [](double a, double b) { return std::abs(a / b - 1) < same_speed; };
  std::vector<const Option*> all;
  for (const Option& option : options) {
    const auto is_same = [&](const Option* better) {
      const bool same_cost = better->ownership.price == option.ownership.price &&
                             near(option.cost.value, better->cost.value);
      const auto only_adds_idle_parts = [&] {
        return plan.candidates[option.offer.candidate].designed &&
               deviation_of(terms_of_ratio(option.offer.terms, better->offer.terms)) < same_speed;
      };
      return near(option.output_tok_s.value, better->output_tok_s.value) &&
             (same_cost || only_adds_idle_parts());
    };
    if (std::ranges::none_of(all, is_same)) {
      all.push_back(&option);
    }
  }
  return all;
}

/// By the workload that takes the most time.
Contender contender_of(const Plan& plan, const Option& option) {
  const Offer& offer = option.offer;
  const FabricSpec& fabric = plan.candidates[offer.candidate].fabric;
  if (offer.training) {
    return {option.name, offer.terms, offer.training->step.gpus,
            nccl_environment(offer.runs.front().on(fabric))};
  }
  const std::vector<double>& shares = offer.point.time_shares;
  const auto index = std::ranges::max_element(shares) - shares.begin();
  const ChosenRun& run = offer.runs[plan.mix[index].model];
  const Workload workload =
      combined(plan.mix[index].lengths, {.clients = offer.point.runs[index].clients});
  return {option.name, offer.terms, first_group(run.layout), nccl_environment(run.on(fabric)),
          benchmark_command(run.variant.deployment, workload)};
}

std::vector<UnstatedCosts> suppose(const Plan& plan, const Option& winner, const Option& next) {
  const auto fabric_of = [&](const Option& it) {
    return plan.candidates[it.offer.candidate].fabric;
  };
  std::vector<UnstatedCosts> all;
  for (const Supposition& what_if : suppositions()) {
    const auto cost = [&](const Option& option) {
      FabricSpec fabric = fabric_of(option);
      return what_if.apply(fabric)
                 ? cost_of(plan, option.offer, retry_on(plan, option.offer, fabric))
                 : option.cost.value;
    };
    if (const std::string name = what_if.name_for(fabric_of(winner), fabric_of(next));
        !name.empty()) {
      all.push_back({name, cost(winner), cost(next)});
    }
  }
  return all;
}

void hold_contest(const Plan& plan, Ranking& ranking) {
  const std::vector<const Option*> rivals = distinct(plan, ranking.options);
  if (rivals.size() < 2) {
    return;
  }
  const Option& winner = *rivals[0];
  const Option& runner_up = *rivals[1];
  for (Option& option : ranking.options) {
    const bool ties = &option < &runner_up;
    const Option& rival = ties ? runner_up : winner;
    // Only the errors that the two do not share can move these.
    const Sample own{option.output_tok_s.value,
                     terms_of_ratio(option.offer.terms, rival.offer.terms)};
    option.break_even_price =
        break_even_price(plan.economics, option.ownership, own, rival.cost.value);
    if (!ties) {
      option.chance_cheaper = chance_above_one(winner.cost.value / option.cost.value, own.terms);
    }
  }
  const auto second = static_cast<std::size_t>(&runner_up - &winner);
  ranking.contest = {
      .runner_up = second,
      .faster = runner_up.output_tok_s.value > winner.output_tok_s.value ? second : 0,
      .chance_to_stay_ahead = chance_to_stay_ahead(rivals),
      .flips = find_flips(plan, rivals),
      .unstated = suppose(plan, winner, runner_up),
      .measure_next = measure_next(contender_of(plan, winner), contender_of(plan, runner_up))};
  ranking.warnings.add(runner_up.offer.warnings);
}

}  // namespace

Ranking rank(const Plan& plan, SearchResult found) {
  Ranking ranking{.rejected = std::move(found.rejected),
                  .combinations = found.combinations,
                  .warnings = plan.warnings};
  std::vector<Option>& options = ranking.options;
  for (Offer& offer : found.offers) {
    Option option = priced(plan, std::move(offer));
    if (const std::string reason = limits_passed(plan, option); reason.empty()) {
      options.push_back(std::move(option));
    } else {
      ranking.rejected.push_back({option.name, reason});
    }
  }
  if (options.empty()) {
    ranking.warnings.add("every candidate was rejected; see the reasons");
    return ranking;
  }
  std::ranges::stable_sort(options, {}, [](const Option& option) { return option.cost.value; });
  ranking.cheapest_at_demand =
      std::ranges::min_element(options, {}, &Option::cost_at_demand) - options.begin();
  mark_front(options);
  weigh_renting(plan, options);
  warn_of_invented_gpu(plan.candidates[options.front().offer.candidate].fabric, ranking.warnings);
  warn_of_peak_power(plan, options.front(), ranking.warnings);
  ranking.warnings.add(options.front().offer.warnings);
  hold_contest(plan, ranking);
  return ranking;
}

}  // namespace fabricast
