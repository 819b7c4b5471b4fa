#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace fabricast {

/// Exact max-min fair rates, kept up to date as consumers come and go. It knows no networks and no
/// time.
///
/// Variable v stands for n(v) equal consumers, each at rate x(v). Constraint c requires
///
///     load(c) = sum over v of n(v) * share(v, c) * x(v) <= 1.
///
/// The rates are max-min fair if and only if each variable has a bottleneck: a constraint with load
/// 1 on which no other rate is higher. Progressive filling finds them: all rates rise together, and
/// a constraint that fills up freezes the variables on it.
///
/// A change is re-solved only as far as it can reach, on three grounds:
///  - Filling runs as before up to a floor: the old rate of a consumer that left, or for one that
///    came the lowest equal split of its constraints. Rates below the floor stand.
///  - A constraint that is nobody's bottleneck passes nothing on. It is left out of the filling and
///    checked afterwards; if it overflows, it is taken in and the filling repeated.
///  - Far from the change, bottlenecks are left out too, and their variables may not rise. One is
///    taken in if a rate on it moves. Otherwise one event in a cluster would re-solve all of it.
class MaxMinSolver {
 public:
  struct Term {
    int constraint = 0;
    double share = 0;

    friend auto operator<=>(const Term&, const Term&) = default;
  };

  /// Numbered from 0 up, with no consumers yet. There is at least one term, each with a constraint
  /// of its own and a share above zero. Constraints are numbered by the caller, densely.
  int add_variable(std::span<const Term> terms);
  /// Takes effect at the next solve.
  void set_consumers(int variable, int count);
  [[nodiscard]] bool is_solved() const { return pending_.empty(); }
  /// Returns the variables that were set or re-solved. All other rates stand.
  std::span<const int> solve();

  [[nodiscard]] int variable_count() const { return static_cast<int>(variables_.size()); }
  [[nodiscard]] int constraint_count() const { return static_cast<int>(constraints_.size()); }
  [[nodiscard]] std::span<const Term> terms(int variable) const {
    const Variable& found = variables_[variable];
    return {terms_.data() + found.first_term, terms_.data() + found.end_term};
  }
  [[nodiscard]] int consumers(int variable) const { return variables_[variable].wanted; }
  /// As of the last solve.
  [[nodiscard]] double rate(int variable) const { return variables_[variable].rate; }
  [[nodiscard]] int bottleneck(int variable) const { return variables_[variable].bottleneck; }
  [[nodiscard]] double load(int constraint) const { return constraints_[constraint].load; }
  /// How often a variable was re-solved because of a change to another.
  [[nodiscard]] std::size_t bystanders() const { return bystanders_; }

 private:
  static constexpr int none = -1;
  static constexpr int unlisted = -2;

  enum class Stage : std::uint8_t { outside = 0, rising = 1, frozen = 2 };

  struct Variable {
    int first_term = 0;
    int end_term = 0;
    int consumers = 0;
    int wanted = 0;
    double rate = 0;
    /// Kept while there are no consumers, as a guess for the next ones.
    int bottleneck = none;
    Stage stage = Stage::outside;
    bool is_pending = false;
  };

  /// A term's place in the list of its constraint. Idle variables leave a list when it is next
  /// walked, so one that soon returns costs nothing.
  struct Listing {
    int variable = 0;
    int next = unlisted;
  };

  struct Constraint {
    double load = 0;
    /// The load if every rate were 1.
    double demand = 0;
    int first_term = none;
    int consumers = 0;
    /// The variables whose bottleneck this is.
    int bound = 0;
    // While filling: what is left, and the variables that still rise.
    int rising = 0;
    double spare = 0;
    double rising_demand = 0;
    bool is_open = false;
  };

  double apply_counts();
  void recount(Variable& variable);
  double seat_newcomers();
  void seat_alone(Variable& variable, int tightest);
  void open(int constraint);
  void open_bottlenecks_of(std::span<const int> variables);
  void gather(int constraint, double floor);
  void fill();
  void freeze(int constraint, double level);
  void settle(int index, int bottleneck, double level);
  bool open_disturbed();

  std::vector<Variable> variables_;
  std::vector<Constraint> constraints_;
  std::vector<Term> terms_;
  std::vector<Listing> listings_;
  std::vector<int> pending_;
  std::size_t bystanders_ = 0;

  // Scratch for one solve, kept for its memory.
  std::vector<int> grown_;
  std::vector<int> affected_;
  std::vector<int> open_;
  /// With room for every variable.
  std::vector<int> picked_;
  std::vector<int> suspects_;
  /// Whether some bottleneck of an affected variable may be closed.
  bool is_cut_short_ = false;
  /// Where each constraint fills up, and as ~v where variable v meets its closed bottleneck.
  std::vector<std::pair<double, int>> levels_;
};

}  // namespace fabricast
