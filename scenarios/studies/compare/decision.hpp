#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/compare/simulations.hpp"
#include "scenarios/studies/measure_next.hpp"

namespace fabricast {

enum class Effort { stock, tuned, best_layout };
inline constexpr EnumNames<Effort, 3> effort_names{"effort", {"stock", "tuned", "best_layout"}};

/// The contender against the baseline, when both get the same effort.
struct Standing {
  Effort effort = Effort::stock;
  /// A geometric mean over the cases that fit both.
  Figure gain;
  std::size_t cases = 0;
  /// The cases that fit one of the two alone.
  std::size_t only_contender = 0;
  std::size_t only_baseline = 0;
  /// The most that the contender is worth, if the baseline has a price.
  std::optional<Figure> break_even_price;
  /// What the contender's tokens cost over the baseline's, if both have a price.
  std::optional<double> cost_ratio;
  /// That the one which leads, in cost or else in speed, really does.
  double chance = 0;

  [[nodiscard]] bool contender_leads() const {
    return cost_ratio ? *cost_ratio < 1 : gain.value > 0;
  }
};

/// The gain with stock settings if something that the user has not said were otherwise.
struct UnstatedGain {
  std::string name;
  Figure gain;
};

/// The two best fabrics of a grid: by cost per token if all have a price, and else by speed.
struct PurchaseDecision {
  /// Positions among the scenario's fabrics. The baseline comes first in the grid.
  std::size_t baseline = 0;
  std::size_t contender = 0;
  /// By rising effort, less those that change nothing or take too long. The last decides.
  std::vector<Standing> standings;
  /// Whether arrivals gave way to a full queue, since they would cap every fabric alike.
  bool from_full_queue = false;
  /// Whether the runs were too many or too long to try other layouts and what-ifs.
  bool cut_short = false;
  std::vector<UnstatedGain> unstated;
  /// For the gain as given, on which the grid and the claims hang, and then for the last standing.
  std::vector<NextMeasurement> measure_next;
};

/// Adds the fabrics, models and loads that it needs to `scenario`, which `simulations` is of.
/// Empty unless some case fits two fabrics.
std::optional<PurchaseDecision> decide(Scenario& scenario, Simulations& simulations,
                                       const Workers& workers);

}  // namespace fabricast
