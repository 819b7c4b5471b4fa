#pragma once

#include <span>
#include <vector>

#include "sim/max_min/solver.hpp"

namespace fabricast {

/// A smaller problem with the same solution, for as long as that can be shown.
///
/// Constraints with room to spare are dropped, which leaves many variables with the same terms, and
/// those are merged. In an all-to-all over a few uplinks, thousands of pairs of ranks become a few
/// dozen pairs of uplinks. The merged rates solve the full problem if no dropped constraint
/// overflows, and one with load L cannot while none of its variables gains consumers or rises by
/// more than 1 / L. So each merged variable has a ceiling, and loads are looked at only above it.
class Reduction {
 public:
  using Terms = std::vector<MaxMinSolver::Term>;

  /// `full` must be solved.
  explicit Reduction(const MaxMinSolver& full);

  /// The variables of the smaller problem.
  [[nodiscard]] const std::vector<Terms>& merged() const { return merged_; }
  /// For a variable of the full problem that has consumers.
  [[nodiscard]] int merged_of(int variable) const { return members_[member_of_[variable]].merged; }

  void consumer_left(int variable) { --members_[member_of_[variable]].consumers; }
  /// False unless the newcomer takes the place of one that left.
  bool admits_consumer(int variable);
  /// Whether the rates of the smaller problem still solve the full one, after those of `changed`
  /// were solved again.
  bool holds(std::span<const double> rates, std::span<const int> changed);

 private:
  struct Member {
    int merged = 0;
    int consumers = 0;
    /// The most consumers that the ceilings allow for.
    int places = 0;
    int first_dropped = 0;
    int end_dropped = 0;
  };

  /// False if a dropped constraint overflows at these rates of the merged variables.
  bool set_ceilings(std::span<const double> rates);

  std::vector<Terms> merged_;
  std::vector<double> ceilings_;
  /// Member 0 has no places, and stands for every variable that was idle.
  std::vector<Member> members_{1};
  std::vector<int> member_of_;
  Terms dropped_;
  std::vector<double> loads_;
};

}  // namespace fabricast
