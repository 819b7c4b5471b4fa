#include "collectives/communicator.hpp"

#include <map>

#include <fmt/core.h>

#include "collectives/caveats.hpp"
#include "collectives/libraries/library.hpp"
#include "collectives/timing/timing.hpp"

namespace fabricast {
namespace {

constexpr Bytes largest_message = gib(16384);
/// For schedules in which every rank talks to every other.
constexpr int most_fully_connected_ranks = 2048;

RingSet plan_for(const Group& group) {
  if (group.ranks() == 1) {
    return {{.orders = {{0}}, .nics = {{}}}, {}, 1};
  }
  RingSet rings = group.library().plan(group);
  rings.channels = group.settings().channels.value_or(rings.channels);
  return rings;
}

/// Groups with the same shape get the same plan, wherever in a cluster they are.
using Shape = std::pair<GpuList, std::vector<std::vector<int>>>;

Shape shape_of(const Group& group) {
  const Fabric& fabric = group.fabric();
  const int first = fabric.server_of(group.gpus().front()) * fabric.spec().gpu_count;
  GpuList gpus = group.gpus();
  for (int& gpu : gpus) {
    gpu -= first;
  }
  return {std::move(gpus), group.hosts()};
}

Call make_call(const Group& group, const RingSet& rings, Operation operation, Bytes size,
               Method method) {
  const bool sparse =
      method.algorithm == Algorithm::direct
          ? operation == Operation::send_recv || operation == Operation::send
          : method.algorithm != Algorithm::one_shot && method.algorithm != Algorithm::two_shot;
  if (!sparse && group.ranks() > most_fully_connected_ranks) {
    throw InputError(fmt::format("{} between every pair of {} GPUs is above the limit of {} GPUs",
                                 operation_names(operation), group.ranks(),
                                 most_fully_connected_ranks));
  }
  return {&group, make_pipeline(group, rings, operation, size, method)};
}

/// The earlier method wins a near tie.
Method fastest_alone(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                     const std::vector<Method>& methods) {
  Method fastest = methods.front();
  if (methods.size() == 1) {
    return fastest;
  }
  std::optional<Duration> shortest;
  for (const Method method : methods) {
    const Duration time = time_calls({make_call(group, rings, operation, size, method)}).time;
    if (!shortest || time < *shortest * 0.999) {
      shortest = time;
      fastest = method;
    }
  }
  return fastest;
}

}  // namespace

struct Communicator::State {
  std::vector<Group> groups;
  std::vector<RingSet> rings;
};

Communicator::Communicator(const Fabric& fabric, const std::vector<GpuList>& groups,
                           const CollectiveSettings& settings) {
  auto state = std::make_shared<State>();
  std::map<Shape, std::size_t> first_with;
  for (const GpuList& gpus : groups) {
    if (gpus.empty()) {
      throw InputError("a collective needs at least one GPU; list some, such as '0-3'");
    }
    fabric.check_gpus(gpus, "");
    const Group& group = state->groups.emplace_back(fabric, gpus, settings);
    const auto [first, is_new] = first_with.try_emplace(shape_of(group), state->rings.size());
    state->rings.push_back(is_new ? plan_for(group) : state->rings[first->second]);
  }
  state_ = std::move(state);
}

CollectiveResult Communicator::run(Operation operation, Bytes size, Trace* trace) const {
  if (!(size >= Bytes() && size <= largest_message)) {
    throw InputError(fmt::format("a message of {} is outside the limits of 0 to {}", to_text(size),
                                 to_text(largest_message)));
  }
  if (group().ranks() == 1) {
    return {.channels = 1};
  }
  std::vector<Call> calls;
  Warnings warnings;
  for (std::size_t index = 0; index < state_->groups.size(); ++index) {
    const Group& each = state_->groups[index];
    const RingSet& its_rings = state_->rings[index];
    const Choice choice = choose(each, its_rings, operation, size);
    warnings.add(choice.warnings);
    calls.push_back(make_call(each, its_rings, operation, size,
                              fastest_alone(each, its_rings, operation, size, choice.methods)));
  }
  CollectiveResult result = time_calls(calls);
  result.mechanism = mechanism_of(group().fabric(), result);
  result.warnings = std::move(warnings);
  for (std::size_t index = 0; index < state_->groups.size(); ++index) {
    add_caveats(state_->groups[index], state_->rings[index], result);
  }
  if (trace != nullptr) {
    trace_calls(calls, *trace, result.warnings);
  }
  return result;
}

const Group& Communicator::group() const { return state_->groups.front(); }

const RingSet& Communicator::rings() const { return state_->rings.front(); }

std::string Communicator::reason_for_choice(Operation operation, Bytes size) const {
  return group().ranks() == 1 ? "One GPU has nothing to exchange."
                              : choose(group(), rings(), operation, size).reason;
}

}  // namespace fabricast
