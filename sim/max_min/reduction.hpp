#pragma once

#include <vector>

#include "sim/max_min/solver.hpp"

namespace fabricast {

/// A smaller problem with the same solution, for as long as its conditions hold.
///
/// Constraints with room to spare are dropped, which leaves many variables with the same terms, and
/// those are merged. In an all-to-all over a few uplinks, thousands of pairs of ranks become a few
/// dozen pairs of uplinks. A dropped constraint with load L cannot overflow while none of its
/// variables gains consumers or rises by more than 1 / L.
struct Reduction {
  struct Merged {
    std::vector<MaxMinSolver::Term> terms;
    /// The rate up to which the dropped constraints are safe.
    double ceiling = 0;
  };
  struct Member {
    int merged = 0;
    /// How many more consumers the variable may take; it gains one when one leaves.
    int vacancies = 0;
  };

  std::vector<Merged> merged;
  /// For each variable of the full problem.
  std::vector<Member> members;
};

/// `solved` must be up to date.
Reduction reduce(const MaxMinSolver& solved);

}  // namespace fabricast
