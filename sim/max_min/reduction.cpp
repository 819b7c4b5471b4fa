#include "sim/max_min/reduction.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace fabricast {

Reduction reduce(const MaxMinSolver& solved) {
  // Dropping a fuller constraint would leave rates too little room to move.
  constexpr double fullest_dropped = 0.75;
  Reduction reduction;
  reduction.members.resize(solved.variable_count());
  std::map<std::vector<MaxMinSolver::Term>, int> positions;
  std::vector<MaxMinSolver::Term> kept;
  for (int variable = 0; variable < solved.variable_count(); ++variable) {
    if (solved.consumers(variable) == 0) {
      continue;
    }
    kept.clear();
    double ceiling = std::numeric_limits<double>::infinity();
    for (const auto& term : solved.terms(variable)) {
      if (const double load = solved.load(term.constraint); load > fullest_dropped) {
        kept.push_back(term);
      } else if (load > 0) {
        ceiling = std::min(ceiling, solved.rate(variable) / load);
      }
    }
    const auto [entry, is_new] = positions.try_emplace(kept, static_cast<int>(positions.size()));
    if (is_new) {
      reduction.merged.push_back({kept, ceiling});
    }
    double& shared_ceiling = reduction.merged[entry->second].ceiling;
    shared_ceiling = std::min(shared_ceiling, ceiling);
    reduction.members[variable].merged = entry->second;
  }
  return reduction;
}

}  // namespace fabricast
