#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/compare/simulations.hpp"

namespace fabricast {

struct CheckVerdict {
  Check check;
  /// Empty if a cell that it needs does not fit.
  std::optional<Figure> simulated;
  /// Empty where that cannot be told.
  std::optional<bool> holds;
  std::string reason;
};

struct ClaimVerdict {
  std::string name;
  std::vector<CheckVerdict> checks;

  /// The first check that fails, or else the first that cannot be told, or else the first. Its
  /// verdict is the claim's.
  [[nodiscard]] const CheckVerdict& deciding() const;
  /// Whether every check's simulated value passes, leaving its interval aside.
  [[nodiscard]] bool holds_without_errors() const;
};

/// True if the whole interval passes the check's test, false if none of it does, else empty.
std::optional<bool> passes(const Check& check, Interval interval);
ClaimVerdict judge(const Claim& claim, const Simulations& simulations);

}  // namespace fabricast
