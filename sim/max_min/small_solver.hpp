#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/max_min/solver.hpp"

namespace fabricast {

/// MaxMinSolver's problem for a few variables, all known at the start. At this size, finding out
/// whom a change reaches takes longer than filling again. So it keeps the state before each round
/// of the filling, and goes back to the round that froze a variable which has since lost consumers.
class SmallSolver {
 public:
  using Terms = std::vector<MaxMinSolver::Term>;

  /// Whether this is the quicker solver for these variables.
  static bool suits(std::span<const Terms> variables);
  explicit SmallSolver(std::span<const Terms> variables);

  /// Takes effect at the next solve.
  void set_consumers(int variable, int count);
  [[nodiscard]] bool is_solved() const { return is_solved_; }
  /// Returns the variables that were set, or whose rate or bottleneck changed.
  std::span<const int> solve();

  [[nodiscard]] double rate(int variable) const { return variables_[variable].rate; }
  [[nodiscard]] int bottleneck(int variable) const { return variables_[variable].bottleneck; }

 private:
  /// A bit for each of 64 variables.
  using Word = std::uint64_t;

  struct Variable {
    int first_term = 0;
    int end_term = 0;
    int consumers = 0;
    /// In which it froze.
    int round = 0;
    int bottleneck = 0;
    double rate = 0;
  };

  struct Term {
    /// A position in `constraints_`.
    int constraint = 0;
    double share = 0;
    /// The share of all the variable's consumers.
    double demand = 0;
  };

  struct Constraint {
    /// The caller's number for it.
    int number = 0;
    std::vector<int> terms;
    /// The load if every rate were 1.
    double demand = 0;
  };

  /// A constraint, part of the way through a filling.
  struct Filling {
    double spare = 1;
    double frozen_demand = 0;
  };

  [[nodiscard]] std::span<Term> terms_of(const Variable& variable);
  void fill();
  /// Freezes the rising variables of a constraint. False if it has none.
  bool freeze(int constraint, double level, int round);

  std::vector<Variable> variables_;
  std::vector<Term> terms_;
  std::vector<Constraint> constraints_;
  /// The variables of each constraint in turn, in as many words as each set below.
  std::vector<Word> members_;
  std::vector<Word> busy_;
  std::vector<Word> changed_;
  bool is_solved_ = true;

  // Before each round in turn: every constraint, the variables not yet frozen, and the level.
  std::vector<Filling> fillings_;
  std::vector<Word> rising_;
  std::vector<double> reached_;
  int first_stale_round_ = 0;

  // Scratch for one solve, kept for its memory.
  /// The rate at which each constraint would fill up.
  std::vector<double> levels_;
  std::vector<int> affected_;
};

}  // namespace fabricast
