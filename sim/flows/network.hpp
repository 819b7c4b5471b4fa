#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sim/flows/flow_set.hpp"
#include "sim/max_min/reduction.hpp"

namespace fabricast {

/// Flows on paths. Each path has a lane of its own, until events disturb so many bystanders that a
/// Reduction pays. The flows then move to its fewer lanes, and back when it ceases to hold.
class FlowNetwork {
 public:
  int add_path(std::span<const MaxMinSolver::Term> terms) { return paths_.add_lane(terms); }
  /// Task numbers are small, and unique among the flows in flight.
  void start(int path, FlowSet::Flow flow, double now);
  /// Brings the rates up to date, and returns when the next flow drains.
  double next_finish(double now);
  /// In place of next_finish's update, for a caller that follows loads: keeps every constraint in
  /// the problem, and returns the paths whose rates may have changed.
  std::span<const int> share_out_in_full(double now);
  /// Ends at `now` the flows that drain by `horizon`, and returns their tasks.
  std::span<const int> finish(double now, double horizon);

  /// Its variables are the paths.
  [[nodiscard]] const MaxMinSolver& solver() const { return paths_.solver(); }
  /// The time during which a constraint set a flow's rate, summed over flows.
  [[nodiscard]] double bounding(int constraint) const;

 private:
  static constexpr std::size_t least_patience = 3;

  struct Reduced {
    Reduction reduction;
    FlowSet flows;
    int solves = 0;
  };

  [[nodiscard]] FlowSet& current() { return reduced_ ? reduced_->flows : paths_; }
  void try_to_reduce(double now);
  void expand(double now);

  FlowSet paths_;
  std::optional<Reduced> reduced_;
  std::vector<int> path_of_task_;
  std::vector<int> finished_;
  /// What the reduced problems of the past add to the paths' own count.
  std::vector<double> reduced_bounding_;
  std::size_t bystanders_at_last_try_ = 0;
  /// Bystanders per busy path to put up with before the next try. It doubles until a reduction
  /// pays off, so that tries in vain stay a small part of the work.
  std::size_t patience_ = least_patience;
};

}  // namespace fabricast
