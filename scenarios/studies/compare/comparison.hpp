#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/compare/verdict.hpp"

namespace fabricast {

struct CellResult {
  Outcome outcome;
  /// Over the grid's first fabric. Empty unless both runs fit.
  std::optional<Figure> gain;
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
  Warnings warnings;
};

/// The result does not depend on the number of threads. Throws DoesNotFit if no cell of the grid
/// fits.
Comparison compare(const Scenario& scenario, const Workers& workers = {});

}  // namespace fabricast
