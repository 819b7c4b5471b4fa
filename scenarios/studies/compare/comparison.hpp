#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/compare/decision.hpp"
#include "scenarios/studies/compare/verdict.hpp"

namespace fabricast {

struct CellResult {
  Outcome outcome;
  /// Over the grid's first fabric. Empty unless both runs fit.
  std::optional<Figure> gain;
  /// If the fabric has a price.
  std::optional<Figure> cost_per_million;
  /// Of a training job whose tokens are known.
  std::optional<Duration> job_time;
  std::optional<double> job_cost;
};

/// The gains of the pairings in which both runs fit.
struct GainSummary {
  std::size_t cells = 0;
  /// Geometric.
  Figure mean;
  double least = 0;
  double greatest = 0;
};

struct WhatIfResult {
  std::string name;
  /// Empty if no pairing fits.
  std::optional<GainSummary> gain;
  /// Its mean gain over that of the first what-if, unless that is negligible.
  std::optional<double> share_left;
  /// The geometric means of output tokens/s on the two sides.
  double output_tok_s = 0;
  double baseline_output_tok_s = 0;
};

struct Comparison {
  /// The cells of the scenario's grid.
  std::map<Cell, CellResult> cells;
  /// For each of the grid's fabrics after the first.
  std::vector<std::optional<GainSummary>> gains;
  std::vector<ClaimVerdict> claims;
  std::vector<WhatIfResult> what_ifs;
  std::optional<PurchaseDecision> decision;
  Warnings warnings;
};

/// The result does not depend on the number of threads. Throws DoesNotFit if no cell of the grid
/// fits.
Comparison compare(Scenario scenario, const Workers& workers = {});

/// What to buy and how sure that is, in a few plain sentences.
std::vector<std::string> answer_of(const Scenario& scenario, const Comparison& comparison);
/// "with stock settings".
std::string effort_text(Effort effort);
/// "holds", "fails" or "cannot be told".
std::string verdict_text(std::optional<bool> holds);

}  // namespace fabricast
