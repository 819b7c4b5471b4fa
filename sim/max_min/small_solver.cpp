#include "sim/max_min/small_solver.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

namespace fabricast {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr std::size_t word_bits = 64;

std::uint64_t bit_of(std::size_t variable) { return std::uint64_t{1} << (variable % word_bits); }

template <class Visit>
void for_each_bit(std::size_t word, std::uint64_t bits, const Visit& visit) {
  for (; bits != 0; bits &= bits - 1) {
    visit(word * word_bits + std::countr_zero(bits));
  }
}

std::set<int> constraints_of(std::span<const SmallSolver::Terms> variables) {
  std::set<int> numbers;
  for (const SmallSolver::Terms& terms : variables) {
    for (const auto& term : terms) {
      numbers.insert(term.constraint);
    }
  }
  return numbers;
}

}  // namespace

bool SmallSolver::suits(std::span<const Terms> variables) {
  constexpr std::size_t most_variables = 1024;
  constexpr std::size_t most_constraints = 64;
  if (variables.size() > most_variables) {
    return false;
  }
  // With fewer variables than constraints, a change tends to stay where it is.
  return constraints_of(variables).size() <= std::min(variables.size(), most_constraints);
}

SmallSolver::SmallSolver(std::span<const Terms> variables)
    : busy_((variables.size() + word_bits - 1) / word_bits), changed_(busy_) {
  for (const int number : constraints_of(variables)) {
    constraints_.push_back({number});
  }
  levels_.resize(constraints_.size());
  reached_.resize(constraints_.size() + 1);
  fillings_.resize(reached_.size() * constraints_.size());
  rising_.resize(reached_.size() * busy_.size(), ~Word{0});
  members_.resize(constraints_.size() * busy_.size());
  for (const Terms& terms : variables) {
    const std::size_t variable = variables_.size();
    const auto first_term = static_cast<int>(terms_.size());
    for (const auto& [number, share] : terms) {
      const auto found = std::ranges::lower_bound(constraints_, number, {}, &Constraint::number);
      const auto constraint = static_cast<int>(found - constraints_.begin());
      members_[constraint * busy_.size() + variable / word_bits] |= bit_of(variable);
      found->terms.push_back(static_cast<int>(terms_.size()));
      terms_.push_back({constraint, share});
    }
    variables_.push_back({first_term, static_cast<int>(terms_.size())});
  }
}

inline std::span<SmallSolver::Term> SmallSolver::terms_of(const Variable& variable) {
  return {terms_.data() + variable.first_term, terms_.data() + variable.end_term};
}

void SmallSolver::set_consumers(int variable, int count) {
  Variable& changed = variables_[variable];
  first_stale_round_ = count < changed.consumers ? std::min(first_stale_round_, changed.round) : 0;
  changed.consumers = count;
  changed.rate = 0;
  for (Term& term : terms_of(changed)) {
    term.demand = count * term.share;
    // Summed afresh, so that rounding does not pile up.
    Constraint& constraint = constraints_[term.constraint];
    constraint.demand = 0;
    for (const int listed : constraint.terms) {
      constraint.demand += terms_[listed].demand;
    }
  }
  Word& busy = busy_[variable / word_bits];
  busy = count > 0 ? busy | bit_of(variable) : busy & ~bit_of(variable);
  changed_[variable / word_bits] |= bit_of(variable);
  is_solved_ = false;
}

std::span<const int> SmallSolver::solve() {
  fill();
  affected_.clear();
  for (std::size_t word = 0; word < changed_.size(); ++word) {
    for_each_bit(word, std::exchange(changed_[word], 0),
                 [&](std::size_t variable) { affected_.push_back(static_cast<int>(variable)); });
  }
  is_solved_ = true;
  return affected_;
}

inline bool SmallSolver::freeze(int constraint, double level, int round) {
  const std::size_t words = busy_.size();
  const std::size_t count = constraints_.size();
  Filling* const after = &fillings_[(round + 1) * count];
  std::copy_n(after - count, count, after);
  const int number = constraints_[constraint].number;
  Word any = 0;
  for (std::size_t word = 0; word < words; ++word) {
    const Word rising = rising_[round * words + word] & busy_[word];
    const Word frozen = rising & members_[constraint * words + word];
    rising_[(round + 1) * words + word] = rising ^ frozen;
    any |= frozen;
    Word changed = 0;
    for_each_bit(word, frozen, [&](std::size_t index) {
      Variable& variable = variables_[index];
      changed |= variable.rate != level || variable.bottleneck != number ? bit_of(index) : 0;
      variable.rate = level;
      variable.bottleneck = number;
      variable.round = round;
      for (const Term& term : terms_of(variable)) {
        Filling& crossed = after[term.constraint];
        crossed.spare -= term.demand * level;
        crossed.frozen_demand += term.demand;
        levels_[term.constraint] =
            crossed.spare / (constraints_[term.constraint].demand - crossed.frozen_demand);
      }
    });
    changed_[word] |= changed;
  }
  after[constraint] = {.spare = unbounded, .frozen_demand = 0};
  levels_[constraint] = unbounded;
  return any != 0;
}

/// A constraint whose variables all froze elsewhere is left with a level that is only rounding.
/// Its round may come too soon, and then does nothing.
void SmallSolver::fill() {
  int round = first_stale_round_;
  for (std::size_t index = 0; index < constraints_.size(); ++index) {
    const Filling& filling = fillings_[round * constraints_.size() + index];
    levels_[index] = filling.spare / (constraints_[index].demand - filling.frozen_demand);
  }
  for (;; ++round) {
    int first = -1;
    double lowest = unbounded;
    for (int index = 0; index < std::ssize(levels_); ++index) {
      first = levels_[index] < lowest ? index : first;
      lowest = std::min(lowest, levels_[index]);
    }
    if (first < 0) {
      break;
    }
    const double level = std::max(reached_[round], lowest);
    reached_[round + 1] = freeze(first, level, round) ? level : reached_[round];
  }
  first_stale_round_ = round;
}

}  // namespace fabricast
