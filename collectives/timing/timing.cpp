#include "collectives/timing/timing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "collectives/timing/executor.hpp"

namespace fabricast {
namespace {

constexpr double most_steps = 3e8;
/// Fewer are quick to simulate in full.
constexpr int fewest_gpus_for_symmetry = 32;
/// A resource that is busy for less than this share of the time is not what the call waits for.
constexpr double bottleneck_share = 0.25;

const Pipeline& longest_of(const std::vector<Call>& calls) {
  return std::ranges::max_element(calls, {},
                                  [](const Call& call) { return call.pipeline.job.rounds; })
      ->pipeline;
}

void check_steps(const std::vector<Program>& programs, const Symmetry& symmetry) {
  double steps = 0;
  int thread = 0;
  for (const Program& program : programs) {
    for (const Worker& worker : program.schedule->workers()) {
      steps += symmetry.first_threads[thread] == thread ? worker.steps : 0;
      ++thread;
    }
  }
  if (steps > most_steps) {
    throw InputError(
        fmt::format("this collective has {:.0f} million steps, above the limit of "
                    "{:.0f} million; use fewer GPUs",
                    steps / 1e6, most_steps / 1e6));
  }
}

/// Runs the first `rounds` of the longest pipeline, and the same share of the others.
Execution execute_rounds(const std::vector<Call>& calls, const std::vector<Costs>& costs,
                         double rounds, Simulated workers, Trace* trace = nullptr) {
  const double all_rounds = longest_of(calls).job.rounds;
  if (std::ssize(calls) * calls.front().group->ranks() < fewest_gpus_for_symmetry) {
    workers = Simulated::all;
  }
  std::vector<std::unique_ptr<Schedule>> schedules;
  std::vector<Program> programs;
  double unpadded_share = 1;
  for (const Call& call : calls) {
    Job job = call.pipeline.job;
    job.buffer.end = std::llround(static_cast<double>(job.buffer.end) * (rounds / all_rounds));
    job.rounds = std::max(1.0, rounds * (job.rounds / all_rounds));
    schedules.push_back(call.pipeline.make_schedule(job));
    const std::int64_t grain = workers == Simulated::all ? 1 : schedules.back()->grain();
    if (const std::int64_t size = job.buffer.end; size % grain != 0) {
      job.buffer.end += grain - size % grain;
      unpadded_share = static_cast<double>(size) / static_cast<double>(job.buffer.end);
      schedules.back() = call.pipeline.make_schedule(job);
    }
    programs.push_back(
        {call.group, &call.pipeline, schedules.back().get(), &costs[programs.size()]});
  }
  const Symmetry symmetry =
      workers == Simulated::one_of_each_kind ? find_symmetry(programs) : no_symmetry(programs);
  check_steps(programs, symmetry);
  Execution execution = execute(programs, symmetry, trace);
  for (Bytes& carried : execution.carried) {
    carried *= unpadded_share;
  }
  return execution;
}

/// What the busiest resource needs at its full rate.
Duration link_time_of(const Fabric& fabric, const Execution& execution) {
  Duration longest;
  for (std::size_t id = 0; id < execution.carried.size(); ++id) {
    longest = std::max(longest, execution.carried[id] / fabric.resources()[id].capacity);
  }
  return longest;
}

Execution extrapolate(const std::vector<Call>& calls, const std::vector<Costs>& costs,
                      Simulated workers) {
  const Pipeline& longest = longest_of(calls);
  const double all = longest.job.rounds;
  const double fill = longest.rounds_to_fill;
  if (all <= 3 * fill + 1) {
    return execute_rounds(calls, costs, all, workers);
  }
  // Both keep the last, short round.
  const double fewer = fill + (all - std::floor(all));
  const double more = fewer + fill;
  const Execution shorter = execute_rounds(calls, costs, fewer, workers);
  Execution whole = execute_rounds(calls, costs, more, workers);
  // Long delays can keep a short pipeline's stages from meeting, but no round beats the wire. The
  // busiest wire is the slowest call's, so a call that ends sooner is held to its part of that
  // time.
  Duration slowest;
  for (const std::vector<Duration>& finishes : whole.finishes) {
    slowest = std::max(slowest, std::ranges::max(finishes));
  }
  const Duration on_the_wire = link_time_of(calls.front().group->fabric(), whole) / more;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    // The worker that ends a short run may only have the longest delay, and not the slowest pace.
    std::vector<Duration>& finishes = whole.finishes[call];
    const Duration own_wire = on_the_wire * (std::ranges::max(finishes) / slowest);
    for (std::size_t worker = 0; worker < finishes.size(); ++worker) {
      const Duration each_round = (finishes[worker] - shorter.finishes[call][worker]) / fill;
      finishes[worker] += std::max(each_round, own_wire) * (all - more);
    }
  }
  for (Bytes& carried : whole.carried) {
    carried *= all / more;
  }
  whole.channel_time *= all / more;
  return whole;
}

std::vector<Costs> costs_of(const std::vector<Call>& calls, const CollapsedUplinks& collapsed) {
  std::vector<Costs> costs;
  costs.reserve(calls.size());
  for (const Call& call : calls) {
    costs.emplace_back(*call.group, call.pipeline, collapsed);
  }
  return costs;
}

/// One round shows the calls' whole pattern of traffic.
CollapsedUplinks collapsed_by(const std::vector<Call>& calls) {
  const Group& group = *calls.front().group;
  if (!group.fabric().spec().pcie.collapse || group.wires_only()) {
    return {};
  }
  return collapsed_uplinks(
      group.fabric(), execute_rounds(calls, costs_of(calls, {}), 1, Simulated::all).root_crossings);
}

/// Busiest first. Resources that differ only by rounding keep the fabric's order.
std::vector<Usage> load_of(const Fabric& fabric, const Execution& execution, Bytes size) {
  std::vector<std::pair<double, ResourceId>> ranked;
  for (ResourceId id = 0; id < std::ssize(execution.carried); ++id) {
    if (execution.carried[id] > Bytes()) {
      const Duration busy = execution.carried[id] / fabric.resources()[id].capacity;
      ranked.emplace_back(-std::round(1e3 * std::log(in_seconds(busy))), id);
    }
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<Usage> load;
  load.reserve(ranked.size());
  for (const auto& [rank, id] : ranked) {
    load.push_back({id, execution.carried[id] / size});
  }
  return load;
}

}  // namespace

CollectiveResult time_calls(const std::vector<Call>& calls, Rounds rounds, Simulated workers) {
  const Fabric& fabric = calls.front().group->fabric();
  const Bytes size = bytes(static_cast<double>(calls.front().pipeline.job.buffer.size()));
  const CollapsedUplinks collapsed = collapsed_by(calls);
  const std::vector<Costs> costs = costs_of(calls, collapsed);
  const Execution execution =
      rounds == Rounds::extrapolate
          ? extrapolate(calls, costs, workers)
          : execute_rounds(calls, costs, longest_of(calls).job.rounds, workers);
  CollectiveResult result{.load = load_of(fabric, execution, size)};
  result.collapse_risk = collapsed.empty() && risks_collapse(execution.root_crossings);
  const Duration link_time = link_time_of(fabric, execution);
  std::size_t slowest = 0;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const Duration time = costs[call].with_launch(std::ranges::max(execution.finishes[call]));
    result.group_times.push_back(time);
    if (time > result.time) {
      result.time = time;
      slowest = call;
    }
  }
  const Pipeline& pipeline = calls[slowest].pipeline;
  result.algorithm = pipeline.method.algorithm;
  result.protocol = pipeline.method.protocol;
  result.channels = pipeline.job.channels;
  if (std::max(link_time, execution.channel_time) <= result.time * bottleneck_share) {
    const bool host_bound =
        result.time > Duration() && result.time <= costs[slowest].launch_floor();
    result.bottleneck.kind = host_bound ? Bottleneck::Kind::launch : Bottleneck::Kind::latency;
  } else if (link_time >= execution.channel_time) {
    result.bottleneck = fabric.bottleneck_at(result.load.front().resource);
  } else {
    result.bottleneck = execution.busiest_channels;
  }
  return result;
}

void trace_calls(const std::vector<Call>& calls, Trace& trace, Warnings& warnings) {
  const Pipeline& longest = longest_of(calls);
  const double drawn = std::min(longest.job.rounds, 32.0 * longest.rounds_to_fill);
  if (drawn < longest.job.rounds) {
    warnings.add(fmt::format("the trace shows the first {:.0f} of {:.0f} rounds, which repeat",
                             drawn, std::ceil(longest.job.rounds)));
  }
  execute_rounds(calls, costs_of(calls, collapsed_by(calls)), drawn, Simulated::all, &trace);
}

}  // namespace fabricast
