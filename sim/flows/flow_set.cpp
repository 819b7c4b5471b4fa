#include "sim/flows/flow_set.hpp"

#include <algorithm>
#include <functional>

namespace fabricast {

int FlowSet::add_lane(std::span<const MaxMinSolver::Term> terms) {
  for (const auto& term : terms) {
    if (term.constraint >= std::ssize(bounding_)) {
      bounding_.resize(term.constraint + 1);
    }
  }
  lanes_.emplace_back();
  return solver_.add_variable(terms);
}

inline void FlowSet::catch_up(Lane& lane, double now) {
  const double elapsed = now - lane.since;
  lane.since = now;
  lane.served = lane.flows.empty() ? 0 : lane.served + lane.rate * elapsed;
  bounding_[lane.bottleneck] += static_cast<double>(std::ssize(lane.flows)) * elapsed;
}

void FlowSet::start(int lane, Flow flow, double now) {
  Lane& joined = lanes_[lane];
  catch_up(joined, now);
  busy_lanes_ += joined.flows.empty() ? 1 : 0;
  joined.flows.push_back({joined.served + flow.bytes_left, flow.task});
  std::push_heap(joined.flows.begin(), joined.flows.end(), std::greater<>());
  solver_.set_consumers(lane, static_cast<int>(joined.flows.size()));
}

std::span<const int> FlowSet::share_out(double now) {
  if (solver_.is_solved()) {
    return {};
  }
  const std::span<const int> affected = solver_.solve();
  finishes_.set_each(affected, [&](std::size_t index) {
    Lane& lane = lanes_[index];
    catch_up(lane, now);
    lane.rate = solver_.rate(static_cast<int>(index));
    lane.bottleneck = std::max(solver_.bottleneck(static_cast<int>(index)), 0);
    return std::max(now, lane.first_finish());
  });
  return affected;
}

void FlowSet::finish(double now, double horizon, std::vector<int>& finished) {
  finishes_.take_due(horizon, [&](std::size_t index) {
    Lane& lane = lanes_[index];
    catch_up(lane, now);
    do {
      finished.push_back(lane.flows.front().task);
      std::pop_heap(lane.flows.begin(), lane.flows.end(), std::greater<>());
      lane.flows.pop_back();
    } while (lane.first_finish() <= horizon);
    busy_lanes_ -= lane.flows.empty() ? 1 : 0;
    solver_.set_consumers(static_cast<int>(index), static_cast<int>(lane.flows.size()));
  });
}

std::vector<FlowSet::Flow> FlowSet::take_all(double now) {
  std::vector<Flow> taken;
  for (int index = 0; index < std::ssize(lanes_); ++index) {
    Lane& lane = lanes_[index];
    if (!lane.flows.empty()) {
      catch_up(lane, now);
      for (const auto& [mark, task] : lane.flows) {
        taken.push_back({task, mark - lane.served});
      }
      lane.flows.clear();
      solver_.set_consumers(index, 0);
    }
  }
  finishes_ = {};
  busy_lanes_ = 0;
  return taken;
}

}  // namespace fabricast
