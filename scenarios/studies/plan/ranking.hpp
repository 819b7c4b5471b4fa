#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/measure_next.hpp"
#include "scenarios/studies/plan/search.hpp"
#include "scenarios/studies/sample.hpp"

namespace fabricast {

/// Speeds that differ by less than this count as equal.
inline constexpr double same_speed = 0.005;

/// An offer with what it costs.
struct Option {
  std::string name;
  Ownership ownership;
  Offer offer;
  std::vector<OperatingPoint> frontier;
  Figure output_tok_s;
  TokenCost cost_parts;
  /// Per million output tokens, at the plan's utilisation of the system's own throughput.
  Figure cost;
  /// The same with stock settings, if those meet the limits.
  std::optional<double> stock_cost;
  /// Copies of the fabric that meet the demand. Each model has its own, and at least one.
  double servers = 1;
  /// Per million output tokens when those whole servers serve the demand and no more.
  double cost_at_demand = 0;
  double tokens_per_joule = 0;
  /// The price at which its tokens cost the same as the winner's, or for the winner the
  /// runner-up's. Empty if no price is low enough, or there is no rival.
  std::optional<Figure> break_even_price;
  /// That its tokens really cost less than the winner's. Empty for the winner.
  std::optional<double> chance_cheaper;
  /// Above which buying beats renting: of this and the best option of the other kind. Empty if
  /// there is none, or renting always wins.
  std::optional<double> break_even_utilisation;
  /// Whether no other system for sale is both as cheap and as fast.
  bool on_front = false;
  /// Of a training job whose tokens are known.
  std::optional<Duration> job_time;
  std::optional<double> job_cost;
};

/// The least change in one input that gives another winner.
struct Flip {
  std::string input;
  /// The input times this.
  double factor = 1;
  std::string winner;
};

/// The two leaders' costs if something that the user has not said were otherwise. Empty for one
/// that then misses the limits.
struct UnstatedCosts {
  std::string name;
  std::optional<double> winner;
  std::optional<double> runner_up;

  [[nodiscard]] bool keeps_lead() const { return winner && (!runner_up || winner <= runner_up); }
};

/// How firm the first place is.
struct Contest {
  /// Positions among the options. The runner-up is the best that differs from the winner.
  std::size_t runner_up = 0;
  /// Whichever of the two serves more tokens/s.
  std::size_t faster = 0;
  /// That the winner really costs less than all others.
  double chance_to_stay_ahead = 0;
  /// The smallest change first. An input that must move more than tenfold is left out.
  std::vector<Flip> flips;
  std::vector<UnstatedCosts> unstated;
  std::vector<NextMeasurement> measure_next;
};

struct Ranking {
  /// The lowest cost first.
  std::vector<Option> options;
  std::vector<Rejection> rejected;
  std::size_t combinations = 0;
  /// Empty unless two options differ.
  std::optional<Contest> contest;
  /// The position of the lowest cost_at_demand.
  std::size_t cheapest_at_demand = 0;
  /// Those of the plan, the winner and the runner-up.
  Warnings warnings;
};

/// Also rejects what passes the limits of the purchase.
Ranking rank(const Plan& plan, SearchResult found);

/// What to buy and how sure that is, in a few plain sentences.
std::vector<std::string> answer_of(const Plan& plan, const Ranking& ranking);
/// "the price of hgx-h100 is 12% lower".
std::string change_text(const Flip& flip);

}  // namespace fabricast
