#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sim/flows/agenda.hpp"
#include "sim/max_min/small_solver.hpp"
#include "sim/max_min/solver.hpp"

namespace fabricast {

/// Flows that drain at max-min fair rates, in bytes and seconds. Flows that cross the same
/// constraints have the same rate, so they share a lane: one variable of the solver, and one count
/// of the bytes served. A new rate then costs the same however many flows have it.
class FlowSet {
 public:
  struct Flow {
    /// The caller's number for it.
    int task = 0;
    double bytes_left = 0;
  };

  FlowSet() = default;
  /// With these lanes and no others, which may allow a quicker solver.
  explicit FlowSet(std::span<const SmallSolver::Terms> lanes);

  int add_lane(std::span<const MaxMinSolver::Term> terms);
  void start(int lane, Flow flow, double now);
  /// Brings the rates up to date, and returns the lanes whose flows or rate may have changed.
  std::span<const int> share_out(double now);
  /// Valid once the rates are up to date.
  [[nodiscard]] double next_finish() const { return finishes_.earliest(); }
  /// Ends at `now` the flows that drain by `horizon`, and appends their tasks to `finished`.
  void finish(double now, double horizon, std::vector<int>& finished);
  /// Stops every flow, so that it can go on elsewhere.
  std::vector<Flow> take_all(double now);

  /// For lanes that were added one by one.
  [[nodiscard]] const MaxMinSolver& solver() const { return solver_; }
  /// Of each flow in each lane, as of the last sharing out.
  [[nodiscard]] std::span<const double> rates() const { return rates_; }
  [[nodiscard]] std::size_t busy_lanes() const { return busy_lanes_; }
  /// For each constraint, the time during which it set a flow's rate, summed over flows.
  [[nodiscard]] const std::vector<double>& bounding() const { return bounding_; }

 private:
  struct Queued {
    /// The lane's count of bytes served at which the flow is done.
    double mark = 0;
    int task = 0;

    bool operator>(const Queued& other) const { return mark > other.mark; }
  };

  struct Lane {
    /// A heap, with the first to finish in front.
    std::vector<Queued> flows;
    /// Bytes that each flow was served, up to the time `since`.
    double served = 0;
    double since = 0;
    int bottleneck = 0;

    [[nodiscard]] double first_finish(double rate) const {
      return flows.empty() ? never : since + (flows.front().mark - served) / rate;
    }
  };

  Lane& catch_up(std::size_t index, double now);
  void recount(std::size_t index);
  template <class Solver>
  std::span<const int> share_out_by(Solver& solver, double now);

  MaxMinSolver solver_;
  /// Stands in for `solver_` where it is there.
  std::optional<SmallSolver> small_solver_;
  std::vector<Lane> lanes_;
  std::vector<double> rates_;
  Agenda finishes_;
  std::vector<double> bounding_;
  std::size_t busy_lanes_ = 0;
};

}  // namespace fabricast
