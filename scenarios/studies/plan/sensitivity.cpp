#include "scenarios/studies/plan/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <numbers>
#include <random>

namespace fabricast {
namespace {

constexpr int draws = 10'000;
constexpr double flip_step = 1.005;
constexpr double farthest_flip = 10;

/// By Box and Muller, since std::normal_distribution differs between standard libraries.
double standard_normal(std::mt19937& random) {
  const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

/// The most tokens/s within the limits times `scale`, interpolated between simulated points.
double tok_s_within(const std::vector<RunPoint>& curve, double scale) {
  double most = 0;
  for (std::size_t index = 0; index < curve.size() && curve[index].strain <= scale; ++index) {
    const RunPoint& inside = curve[index];
    most = std::max(most, inside.output_tok_s);
    if (index + 1 < curve.size() && curve[index + 1].strain > scale) {
      const RunPoint& outside = curve[index + 1];
      const double along = (scale - inside.strain) / (outside.strain - inside.strain);
      most = std::max(most, std::lerp(inside.output_tok_s, outside.output_tok_s, along));
    }
  }
  return most;
}

/// The same for a mix, under the best layout.
double tok_s_within(const std::vector<MixEntry>& mix, const Offer& offer, double scale) {
  double most = 0;
  std::vector<double> rates(mix.size());
  for (const LayoutCurves& layout : offer.curves) {
    std::ranges::transform(layout.workloads, rates.begin(),
                           [&](const auto& curve) { return tok_s_within(curve, scale); });
    if (std::ranges::min(rates) > 0) {
      most = std::max(most, mixed_tok_s(mix, rates));
    }
  }
  return most;
}

/// All that one option's cost follows from.
struct Inputs {
  Economics economics;
  Ownership ownership;
  double output_tok_s = 0;
};

struct Lever {
  std::string name;
  /// Multiplies the input by a factor, as it bears on one option.
  std::function<void(Inputs&, const Option&, double)> pull;
  double highest = farthest_flip;
};

Lever price_lever(const Option* priced) {
  return {"price of " + priced->name, [=](Inputs& inputs, const Option& option, double factor) {
            inputs.ownership.price *= &option == priced ? factor : 1;
          }};
}

Lever economic_lever(std::string name, double Economics::* figure, double highest = farthest_flip) {
  return {std::move(name),
          [=](Inputs& inputs, const Option&, double factor) { inputs.economics.*figure *= factor; },
          highest};
}

std::vector<Lever> levers_of(const Plan& plan, const std::vector<const Option*>& options) {
  std::vector<Lever> levers{
      price_lever(options[0]), price_lever(options[1]),
      economic_lever("lifetime", &Economics::lifetime_years),
      economic_lever("utilisation", &Economics::utilisation, 1 / plan.economics.utilisation),
      economic_lever("price of electricity", &Economics::electricity_per_kwh)};
  if (!plan.training) {
    // Beyond the first point that passed a limit, nothing was simulated.
    levers.push_back({"latency allowed",
                      [&plan](Inputs& inputs, const Option& option, double factor) {
                        inputs.output_tok_s *= tok_s_within(plan.mix, option.offer, factor) /
                                               tok_s_within(plan.mix, option.offer, 1);
                      },
                      1.25});
  }
  for (std::size_t index = 0; index < plan.mix.size() && plan.mix.size() > 1; ++index) {
    levers.push_back({"number of " + plan.workload_name(index) + " requests",
                      [&plan, index](Inputs& inputs, const Option& option, double factor) {
                        std::vector<MixEntry> mix = plan.mix;
                        mix[index].share *= factor;
                        inputs.output_tok_s = mixed_tok_s(mix, option.offer.point.workload_tok_s());
                      }});
  }
  return levers;
}

const Option* winner_with(const Plan& plan, const std::vector<const Option*>& options,
                          const Lever& lever, double factor) {
  const Option* winner = options.front();
  double lowest = std::numeric_limits<double>::infinity();
  for (const Option* option : options) {
    Inputs inputs{plan.economics, option->ownership, option->output_tok_s.value};
    lever.pull(inputs, *option, factor);
    if (inputs.output_tok_s <= 0) {
      continue;
    }
    const double cost = token_cost(inputs.economics, inputs.ownership, inputs.output_tok_s).total();
    if (cost < lowest) {
      lowest = cost;
      winner = option;
    }
  }
  return winner;
}

std::optional<Flip> nearest_flip(const Plan& plan, const std::vector<const Option*>& options,
                                 const Lever& lever) {
  for (int step = 1; std::pow(flip_step, step) <= farthest_flip; ++step) {
    for (const double factor : {std::pow(flip_step, step), std::pow(flip_step, -step)}) {
      if (factor > lever.highest) {
        continue;
      }
      if (const Option* winner = winner_with(plan, options, lever, factor); winner != options[0]) {
        return Flip{lever.name, factor, winner->name};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

double chance_to_stay_ahead(const std::vector<const Option*>& options) {
  /// How much dearer a rival is than the winner, as a logarithm with errors.
  struct Margin {
    double mean = 0;
    std::vector<std::pair<std::size_t, double>> terms;
  };
  const Option& winner = *options.front();
  std::map<ErrorSource, std::size_t> sources;
  std::vector<Margin> margins;
  for (std::size_t index = 1; index < options.size(); ++index) {
    const Option& rival = *options[index];
    const double ratio = rival.cost.value / winner.cost.value;
    const ErrorTerms terms = terms_of_ratio(winner.offer.terms, rival.offer.terms);
    // Rivals without a real chance would only slow the draws.
    if (chance_above_one(ratio, terms) < 1 - 0.1 / draws) {
      margins.push_back({std::log(ratio)});
      for (const auto& [source, term] : terms) {
        margins.back().terms.emplace_back(sources.emplace(source, sources.size()).first->second,
                                          term);
      }
    }
  }
  std::mt19937 random;
  std::vector<double> errors(sources.size());
  const auto stays_dearer = [&](const Margin& margin) {
    double value = margin.mean;
    for (const auto& [source, term] : margin.terms) {
      value += term * errors[source];
    }
    return value >= 0;
  };
  int wins = 0;
  for (int draw = 0; draw < draws; ++draw) {
    std::ranges::generate(errors, [&] { return standard_normal(random); });
    wins += std::ranges::all_of(margins, stays_dearer) ? 1 : 0;
  }
  return static_cast<double>(wins) / draws;
}

std::vector<Flip> find_flips(const Plan& plan, const std::vector<const Option*>& options) {
  std::vector<Flip> flips;
  for (const Lever& lever : levers_of(plan, options)) {
    if (const std::optional<Flip> flip = nearest_flip(plan, options, lever)) {
      flips.push_back(*flip);
    }
  }
  std::ranges::stable_sort(flips, {},
                           [](const Flip& flip) { return std::abs(std::log(flip.factor)); });
  return flips;
}

}  // namespace fabricast
