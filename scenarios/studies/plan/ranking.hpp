#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/plan/search.hpp"
#include "scenarios/studies/sample.hpp"

namespace fabricast {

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
  /// Copies of the fabric that meet the demand; one without a demand.
  double servers = 1;
  /// Per million output tokens when those whole servers serve the demand and no more.
  double cost_at_demand = 0;
  double tokens_per_joule = 0;
  /// The price at which its tokens cost the same as the winner's, or for the winner the
  /// runner-up's. Empty if no price is low enough, or there is no rival.
  std::optional<Figure> break_even_price;
  /// That its tokens really cost less than the winner's. Empty for the winner.
  std::optional<double> chance_cheaper;
};

/// The least change in one input that gives another winner.
struct Flip {
  std::string input;
  /// The input times this.
  double factor = 1;
  std::string winner;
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

Ranking rank(const Plan& plan, SearchResult found);

}  // namespace fabricast
