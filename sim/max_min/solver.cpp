#include "sim/max_min/solver.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace fabricast {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// Loads and levels that differ by less than this factor differ only by rounding.
constexpr double rounding = 1 + 1e-13;
/// A lower floor is always safe, so it keeps well clear of rounding.
constexpr double floor_margin = 1 - 1e-6;
/// So many constraints are opened on the mere chance that a change reaches them.
constexpr std::size_t least_reach = 16;
/// With one constraint in this many open, taking in the rest is cheaper than a second filling.
constexpr std::size_t worth_finishing = 6;

}  // namespace

int MaxMinSolver::add_variable(std::span<const Term> terms) {
  const int variable = variable_count();
  const int first_term = static_cast<int>(terms_.size());
  for (const Term& term : terms) {
    terms_.push_back(term);
    listings_.push_back({variable});
    if (term.constraint >= std::ssize(constraints_)) {
      constraints_.resize(term.constraint + 1);
    }
  }
  picked_.push_back(0);
  variables_.push_back({first_term, static_cast<int>(terms_.size())});
  return variable;
}

void MaxMinSolver::set_consumers(int variable, int count) {
  variables_[variable].wanted = count;
  if (!std::exchange(variables_[variable].is_pending, true)) {
    pending_.push_back(variable);
  }
}

std::span<const int> MaxMinSolver::solve() {
  affected_.clear();
  const double lowest_leaver = apply_counts();
  const double floor = std::min(lowest_leaver, seat_newcomers()) * floor_margin;
  is_cut_short_ = false;
  for (bool again = !open_.empty(); again; again = open_disturbed()) {
    const std::size_t reach = least_reach + 2 * open_.size();
    // Gathering takes in variables, whose bottlenecks must then be gathered too.
    for (std::size_t done = 0; done < open_.size();) {
      const std::size_t known = affected_.size();
      while (done < open_.size()) {
        gather(open_[done++], floor);
      }
      if (open_.size() < reach || open_.size() * worth_finishing > constraints_.size()) {
        open_bottlenecks_of(std::span(affected_).subspan(known));
      } else {
        is_cut_short_ = is_cut_short_ || affected_.size() > known;
      }
    }
    fill();
  }

  for (const int constraint : open_) {
    constraints_[constraint].is_open = false;
  }
  open_.clear();
  for (const int variable : pending_) {
    variables_[variable].is_pending = false;
    if (variables_[variable].stage == Stage::outside) {
      affected_.push_back(variable);
    }
  }
  for (const int variable : affected_) {
    variables_[variable].stage = Stage::outside;
  }
  bystanders_ += affected_.size() - pending_.size();
  pending_.clear();
  return affected_;
}

/// Returns the lowest rate among the consumers that left.
double MaxMinSolver::apply_counts() {
  double lowest = unbounded;
  grown_.clear();
  for (const int index : pending_) {
    Variable& variable = variables_[index];
    if (variable.wanted > variable.consumers) {
      grown_.push_back(index);
      recount(variable);
    } else if (variable.wanted < variable.consumers) {
      lowest = std::min(lowest, variable.rate);
      recount(variable);
    }
  }
  return lowest;
}

void MaxMinSolver::recount(Variable& variable) {
  const int change = variable.wanted - variable.consumers;
  if (variable.wanted == 0) {
    --constraints_[variable.bottleneck].bound;
  }
  for (int term = variable.first_term; term < variable.end_term; ++term) {
    const auto [index, share] = terms_[term];
    Constraint& constraint = constraints_[index];
    constraint.consumers += change;
    // Starting afresh when idle keeps rounding from piling up.
    const bool idle = constraint.consumers == 0;
    constraint.demand = idle ? 0 : constraint.demand + change * share;
    constraint.load = idle ? 0 : constraint.load + change * share * variable.rate;
    if (listings_[term].next == unlisted) {
      listings_[term].next = std::exchange(constraint.first_term, term);
    }
    if (constraint.bound > 0) {
      open(index);
    }
  }
  variable.consumers = variable.wanted;
  variable.rate = variable.consumers == 0 ? 0 : variable.rate;
}

/// Opens the likeliest bottlenecks of the variables that grew, and returns the least they can get.
double MaxMinSolver::seat_newcomers() {
  double lowest = unbounded;
  for (const int index : grown_) {
    Variable& variable = variables_[index];
    int tightest = terms_[variable.first_term].constraint;
    bool is_alone = variable.rate == 0;
    for (const Term& term : terms(index)) {
      is_alone = is_alone && constraints_[term.constraint].consumers == variable.consumers;
      if (constraints_[term.constraint].demand > constraints_[tightest].demand * rounding) {
        tightest = term.constraint;
      }
    }
    if (is_alone) {
      seat_alone(variable, tightest);
      continue;
    }
    lowest = std::min(lowest, 1 / constraints_[tightest].demand);
    open(tightest);
    if (variable.bottleneck != none) {
      open(variable.bottleneck);
    }
    variable.stage = Stage::rising;
    affected_.push_back(index);
  }
  return lowest;
}

/// A newcomer that shares no constraint needs no filling.
void MaxMinSolver::seat_alone(Variable& variable, int tightest) {
  variable.rate = 1 / constraints_[tightest].demand;
  variable.bottleneck = tightest;
  ++constraints_[tightest].bound;
  for (int term = variable.first_term; term < variable.end_term; ++term) {
    Constraint& constraint = constraints_[terms_[term].constraint];
    constraint.load = constraint.demand * variable.rate;
  }
}

inline void MaxMinSolver::open(int constraint) {
  if (!constraints_[constraint].is_open) {
    constraints_[constraint].is_open = true;
    open_.push_back(constraint);
  }
}

void MaxMinSolver::open_bottlenecks_of(std::span<const int> variables) {
  for (const int variable : variables) {
    for (const Term& term : terms(variable)) {
      if (constraints_[term.constraint].bound > 0) {
        open(term.constraint);
      }
    }
  }
}

/// Takes in the constraint's variables from the floor up, and readies it for filling.
void MaxMinSolver::gather(int constraint, double floor) {
  Constraint& gathered = constraints_[constraint];
  double load = 0;
  double standing_load = 0;
  double rising_demand = 0;
  int rising = 0;
  int* const newcomers = picked_.data();
  int newcomer_count = 0;
  for (int* link = &gathered.first_term; *link != none;) {
    Listing& listing = listings_[*link];
    Variable& variable = variables_[listing.variable];
    if (variable.consumers == 0) {
      *link = std::exchange(listing.next, unlisted);
      continue;
    }
    const double demand = variable.consumers * terms_[*link].share;
    link = &listing.next;
    // Arithmetic in place of branches, which no processor could predict here.
    const int was_in = static_cast<int>(variable.stage != Stage::outside);
    const int rises = was_in | static_cast<int>(variable.rate >= floor);
    variable.stage = static_cast<Stage>(rises);
    newcomers[newcomer_count] = listing.variable;
    newcomer_count += rises - was_in;
    load += demand * variable.rate;
    standing_load += (1 - rises) * demand * variable.rate;
    rising_demand += rises * demand;
    rising += rises;
  }
  affected_.insert(affected_.end(), newcomers, newcomers + newcomer_count);
  gathered.load = load;
  gathered.spare = 1 - standing_load;
  gathered.rising_demand = rising_demand;
  gathered.rising = rising;
}

inline void MaxMinSolver::settle(int index, int bottleneck, double level) {
  Variable& variable = variables_[index];
  if (variable.rate > 0) {
    --constraints_[variable.bottleneck].bound;
  }
  ++constraints_[bottleneck].bound;
  const double gain = level - std::exchange(variable.rate, level);
  const bool moved = std::abs(gain) > (rounding - 1) * level;
  const double consumers = variable.consumers;
  variable.bottleneck = bottleneck;
  variable.stage = Stage::frozen;
  for (const auto& [other, share] : terms(index)) {
    Constraint& crossed = constraints_[other];
    const double demand = consumers * share;
    crossed.load += demand * gain;
    if (crossed.is_open) {
      crossed.spare -= demand * level;
      crossed.rising_demand -= demand;
      --crossed.rising;
    } else if (crossed.bound > 0 ? moved : crossed.load > rounding) {
      suspects_.push_back(other);
    }
  }
}

/// Progressive filling. The level at which a constraint fills up only rises as others freeze, so
/// the heap may hold stale levels, which are corrected when they come to the top.
void MaxMinSolver::fill() {
  const auto level_of = [&](int index) {
    return constraints_[index].spare / constraints_[index].rising_demand;
  };
  levels_.clear();
  for (const int index : open_) {
    if (constraints_[index].rising > 0) {
      levels_.emplace_back(level_of(index), index);
    }
  }
  if (is_cut_short_) {
    for (const int index : affected_) {
      const Variable& variable = variables_[index];
      if (variable.rate > 0 && !constraints_[variable.bottleneck].is_open) {
        levels_.emplace_back(variable.rate, ~index);
      }
    }
  }
  std::make_heap(levels_.begin(), levels_.end(), std::greater<>());
  while (!levels_.empty()) {
    std::pop_heap(levels_.begin(), levels_.end(), std::greater<>());
    const auto [known, index] = levels_.back();
    levels_.pop_back();
    if (index < 0) {
      if (variables_[~index].stage == Stage::rising) {
        settle(~index, variables_[~index].bottleneck, known);
      }
      continue;
    }
    if (constraints_[index].rising == 0) {
      continue;
    }
    const double level = std::max(known, level_of(index));
    if (levels_.empty() || level <= levels_.front().first * rounding) {
      freeze(index, level);
    } else {
      levels_.emplace_back(level, index);
      std::push_heap(levels_.begin(), levels_.end(), std::greater<>());
    }
  }
}

void MaxMinSolver::freeze(int constraint, double level) {
  const Constraint& full = constraints_[constraint];
  int count = 0;
  for (int term = full.first_term; count < full.rising; term = listings_[term].next) {
    picked_[count] = listings_[term].variable;
    count += static_cast<int>(variables_[picked_[count]].stage == Stage::rising);
  }
  for (const int index : std::span(picked_).first(count)) {
    settle(index, constraint, level);
  }
}

bool MaxMinSolver::open_disturbed() {
  const std::size_t before = open_.size();
  for (const int constraint : suspects_) {
    if (constraints_[constraint].load > rounding || constraints_[constraint].bound > 0) {
      open(constraint);
    }
  }
  suspects_.clear();
  return open_.size() > before;
}

}  // namespace fabricast
