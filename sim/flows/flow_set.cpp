#include "sim/flows/flow_set.hpp"

#include <algorithm>
#include <functional>

namespace fabricast {

FlowSet::FlowSet(std::span<const SmallSolver::Terms> lanes) {
  for (const SmallSolver::Terms& terms : lanes) {
    add_lane(terms);
  }
  if (SmallSolver::suits(lanes)) {
    small_solver_.emplace(lanes);
  }
}

int FlowSet::add_lane(std::span<const MaxMinSolver::Term> terms) {
  for (const auto& term : terms) {
    if (term.constraint >= std::ssize(bounding_)) {
      bounding_.resize(term.constraint + 1);
    }
  }
  lanes_.emplace_back();
  rates_.push_back(0);
  return solver_.add_variable(terms);
}

inline FlowSet::Lane& FlowSet::catch_up(std::size_t index, double now) {
  Lane& lane = lanes_[index];
  const double elapsed = now - lane.since;
  lane.since = now;
  lane.served = lane.flows.empty() ? 0 : lane.served + rates_[index] * elapsed;
  bounding_[lane.bottleneck] += static_cast<double>(std::ssize(lane.flows)) * elapsed;
  return lane;
}

inline void FlowSet::recount(std::size_t index) {
  const auto flows = static_cast<int>(lanes_[index].flows.size());
  if (small_solver_) {
    small_solver_->set_consumers(static_cast<int>(index), flows);
  } else {
    solver_.set_consumers(static_cast<int>(index), flows);
  }
}

void FlowSet::start(int lane, Flow flow, double now) {
  Lane& joined = catch_up(lane, now);
  busy_lanes_ += joined.flows.empty() ? 1 : 0;
  joined.flows.push_back({joined.served + flow.bytes_left, flow.task});
  std::push_heap(joined.flows.begin(), joined.flows.end(), std::greater<>());
  recount(lane);
}

template <class Solver>
std::span<const int> FlowSet::share_out_by(Solver& solver, double now) {
  if (solver.is_solved()) {
    return {};
  }
  const std::span<const int> affected = solver.solve();
  finishes_.set_each(affected, [&](std::size_t index) {
    Lane& lane = catch_up(index, now);
    rates_[index] = solver.rate(static_cast<int>(index));
    lane.bottleneck = std::max(solver.bottleneck(static_cast<int>(index)), 0);
    return std::max(now, lane.first_finish(rates_[index]));
  });
  return affected;
}

std::span<const int> FlowSet::share_out(double now) {
  return small_solver_ ? share_out_by(*small_solver_, now) : share_out_by(solver_, now);
}

void FlowSet::finish(double now, double horizon, std::vector<int>& finished) {
  finishes_.take_due(horizon, [&](std::size_t index) {
    Lane& lane = catch_up(index, now);
    do {
      finished.push_back(lane.flows.front().task);
      std::pop_heap(lane.flows.begin(), lane.flows.end(), std::greater<>());
      lane.flows.pop_back();
    } while (lane.first_finish(rates_[index]) <= horizon);
    busy_lanes_ -= lane.flows.empty() ? 1 : 0;
    recount(index);
  });
}

std::vector<FlowSet::Flow> FlowSet::take_all(double now) {
  std::vector<Flow> taken;
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    if (!lanes_[index].flows.empty()) {
      Lane& lane = catch_up(index, now);
      for (const auto& [mark, task] : lane.flows) {
        taken.push_back({task, mark - lane.served});
      }
      lane.flows.clear();
      recount(index);
    }
  }
  finishes_ = {};
  busy_lanes_ = 0;
  return taken;
}

}  // namespace fabricast
