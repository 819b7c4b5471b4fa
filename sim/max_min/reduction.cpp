#include "sim/max_min/reduction.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace fabricast {

Reduction::Reduction(const MaxMinSolver& full)
    : member_of_(full.variable_count()), loads_(full.constraint_count()) {
  // Dropping a fuller constraint would leave rates too little room to move.
  constexpr double fullest_dropped = 0.75;
  std::map<Terms, int> positions;
  std::vector<double> rates;
  Terms kept;
  for (int variable = 0; variable < full.variable_count(); ++variable) {
    const int consumers = full.consumers(variable);
    if (consumers == 0) {
      continue;
    }
    kept.clear();
    const int first_dropped = static_cast<int>(dropped_.size());
    for (const auto& term : full.terms(variable)) {
      (full.load(term.constraint) > fullest_dropped ? kept : dropped_).push_back(term);
    }
    const auto [entry, is_new] = positions.try_emplace(kept, static_cast<int>(merged_.size()));
    if (is_new) {
      merged_.push_back(kept);
      rates.push_back(full.rate(variable));
    }
    member_of_[variable] = static_cast<int>(members_.size());
    members_.push_back(
        {entry->second, consumers, consumers, first_dropped, static_cast<int>(dropped_.size())});
  }
  set_ceilings(rates);
}

bool Reduction::admits_consumer(int variable) {
  Member& member = members_[variable < std::ssize(member_of_) ? member_of_[variable] : 0];
  const bool has_place = member.consumers < member.places;
  member.consumers += has_place ? 1 : 0;
  return has_place;
}

bool Reduction::holds(std::span<const double> rates, std::span<const int> changed) {
  const auto is_under_ceiling = [&](int variable) {
    return rates[variable] <= ceilings_[variable];
  };
  return std::all_of(changed.begin(), changed.end(), is_under_ceiling) || set_ceilings(rates);
}

bool Reduction::set_ceilings(std::span<const double> rates) {
  const auto dropped_of = [&](const Member& member) {
    return std::span(dropped_).subspan(member.first_dropped,
                                       member.end_dropped - member.first_dropped);
  };
  std::fill(loads_.begin(), loads_.end(), 0);
  for (Member& member : members_) {
    member.places = member.consumers;
    if (member.consumers > 0) {
      for (const auto& [constraint, share] : dropped_of(member)) {
        loads_[constraint] += member.consumers * share * rates[member.merged];
      }
    }
  }
  std::vector<double> fullest(merged_.size());
  for (const Member& member : members_) {
    if (member.consumers > 0) {
      for (const auto& term : dropped_of(member)) {
        fullest[member.merged] = std::max(fullest[member.merged], loads_[term.constraint]);
      }
    }
  }
  ceilings_.assign(merged_.size(), std::numeric_limits<double>::infinity());
  for (std::size_t variable = 0; variable < merged_.size(); ++variable) {
    if (fullest[variable] > 0) {
      ceilings_[variable] = rates[variable] / fullest[variable];
    }
  }
  return std::all_of(fullest.begin(), fullest.end(), [](double load) { return load <= 1; });
}

}  // namespace fabricast
