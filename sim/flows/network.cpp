#include "sim/flows/network.hpp"

#include <algorithm>

namespace fabricast {
namespace {

constexpr std::size_t fewest_lanes_to_reduce = 32;
constexpr std::size_t utmost_patience = 200;
/// Moving the flows there and back costs about as much as this many solves of the full problem.
constexpr int solves_that_pay = 16;

double at_or_zero(const std::vector<double>& values, int index) {
  return index < std::ssize(values) ? values[index] : 0;
}

}  // namespace

void FlowNetwork::start(int path, FlowSet::Flow flow, double now) {
  if (flow.task >= std::ssize(path_of_task_)) {
    path_of_task_.resize(2 * static_cast<std::size_t>(flow.task) + 32);
  }
  path_of_task_[flow.task] = path;
  if (reduced_) {
    if (reduced_->reduction.admits_consumer(path)) {
      reduced_->flows.start(reduced_->reduction.merged_of(path), flow, now);
      return;
    }
    expand(now);
  }
  paths_.start(path, flow, now);
}

double FlowNetwork::next_finish(double now) {
  if (reduced_) {
    const auto affected = reduced_->flows.share_out(now);
    reduced_->solves += affected.empty() ? 0 : 1;
    if (!reduced_->reduction.holds(reduced_->flows.rates(), affected)) {
      expand(now);
    }
  }
  if (!reduced_ && !paths_.share_out(now).empty()) {
    try_to_reduce(now);
  }
  return current().next_finish();
}

std::span<const int> FlowNetwork::share_out_in_full(double now) {
  if (reduced_) {
    expand(now);
  }
  return paths_.share_out(now);
}

std::span<const int> FlowNetwork::finish(double now, double horizon) {
  finished_.clear();
  current().finish(now, horizon, finished_);
  if (reduced_) {
    for (const int task : finished_) {
      reduced_->reduction.consumer_left(path_of_task_[task]);
    }
  }
  return finished_;
}

double FlowNetwork::bounding(int constraint) const {
  return at_or_zero(paths_.bounding(), constraint) + at_or_zero(reduced_bounding_, constraint) +
         (reduced_ ? at_or_zero(reduced_->flows.bounding(), constraint) : 0);
}

void FlowNetwork::try_to_reduce(double now) {
  // A try also passes over the idle paths, though quickly.
  const std::size_t cost = paths_.busy_lanes() + solver().variable_count() / 32;
  const std::size_t disturbed = solver().bystanders() - bystanders_at_last_try_;
  if (paths_.busy_lanes() < fewest_lanes_to_reduce || disturbed < patience_ * cost) {
    return;
  }
  bystanders_at_last_try_ = solver().bystanders();
  patience_ = std::min(2 * patience_, utmost_patience);
  Reduction reduction(solver());
  if (2 * reduction.merged().size() > paths_.busy_lanes()) {
    return;
  }
  FlowSet flows(reduction.merged());
  for (const auto& flow : paths_.take_all(now)) {
    flows.start(reduction.merged_of(path_of_task_[flow.task]), flow, now);
  }
  flows.share_out(now);
  reduced_ = Reduced{std::move(reduction), std::move(flows)};
}

void FlowNetwork::expand(double now) {
  for (const auto& flow : reduced_->flows.take_all(now)) {
    paths_.start(path_of_task_[flow.task], flow, now);
  }
  const std::vector<double>& bounding = reduced_->flows.bounding();
  reduced_bounding_.resize(paths_.bounding().size());
  for (std::size_t constraint = 0; constraint < bounding.size(); ++constraint) {
    reduced_bounding_[constraint] += bounding[constraint];
  }
  if (reduced_->solves >= solves_that_pay) {
    patience_ = least_patience;
  }
  reduced_.reset();
}

}  // namespace fabricast
