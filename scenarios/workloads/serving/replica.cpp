#include "scenarios/workloads/serving/replica.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <random>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {
namespace {

constexpr Duration never = seconds(std::numeric_limits<double>::infinity());

/// With their lengths, and under Poisson arrivals the times at which they are sent.
std::vector<ServedRequest> draw_requests(const ServingSetup& setup, const ReplicaLoad& load) {
  std::mt19937_64 random(static_cast<std::uint64_t>(setup.settings.seed));
  // The standard's distributions differ between libraries.
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const double spread = setup.settings.length_spread;
  const auto length = [&](int longest) {
    return spread > 0
               ? std::max(1, static_cast<int>(std::lround(longest * (1 - spread * uniform()))))
               : longest;
  };
  std::vector<ServedRequest> requests(load.requests);
  for (ServedRequest& request : requests) {
    request.input = length(load.workload.input_tokens);
    request.output = length(load.workload.output_tokens);
  }
  if (load.workload.requests_per_s) {
    // Replicas take arrivals in turn. The gaps are scaled so that the run has exactly this rate.
    Duration time;
    for (ServedRequest& request : requests) {
      request.sent = time;
      for (int turn = 0; turn < setup.replicas; ++turn) {
        time += seconds(-std::log1p(-uniform()));
      }
    }
    const Duration span =
        seconds(1.0 * load.requests * setup.replicas / *load.workload.requests_per_s);
    for (ServedRequest& request : requests) {
      request.sent = span * (request.sent / time);
    }
  }
  return requests;
}

// Requests arrive in order and micro-batches leave a pipeline in order, so two queues hold all the
// events. Unlike the events of sim/, these can be shifted together to skip steps.
class Replica {
 public:
  Replica(const ServingSetup& setup, const EngineCosts& costs, const MemoryPlan& memory,
          StepCosts& steps, const ReplicaLoad& load, const ReplicaOptions& options)
      : setup_(setup),
        costs_(costs),
        steps_(steps),
        load_(load),
        options_(options),
        plans_ahead_(profile_of(setup.engine).overlapped && setup.pp == 1),
        batches_(load.ranks),
        idle_(setup.pp),
        stage_free_(setup.pp) {
    run_.requests = draw_requests(setup, load);
    schedulers_.reserve(load.ranks);
    for (int rank = 0; rank < load.ranks; ++rank) {
      schedulers_.emplace_back(run_.requests, profile_of(setup.engine).policy, memory, setup.pp);
    }
    std::iota(idle_.begin(), idle_.end(), 0);
  }

  ReplicaRun run() && {
    send_first_requests();
    while (completed_ < load_.requests) {
      fill_pipeline();
      skip_steady_steps();
      advance();
    }
    run_.length = now_;
    for (const Scheduler& scheduler : schedulers_) {
      run_.evictions += scheduler.evictions();
      run_.cache_was_full = run_.cache_was_full || scheduler.cache_was_full();
    }
    return std::move(run_);
  }

 private:
  struct Flight {
    int micro_batch = 0;
    Duration end;
  };

  void send_first_requests() {
    const Workload& workload = load_.workload;
    if (!workload.clients && !workload.requests_per_s) {
      // An offline batch is tokenised before the clock starts.
      arrivals_.resize(load_.requests);
      return;
    }
    const int first = std::min(load_.requests, workload.clients.value_or(load_.requests));
    for (int request = 0; request < first; ++request) {
      send(run_.requests[request].sent);
    }
  }

  void send(Duration time) {
    ServedRequest& request = run_.requests[arrivals_.size()];
    request.sent = time;
    const Duration tokeniser_free = arrivals_.empty() ? Duration() : arrivals_.back();
    arrivals_.push_back(std::max(time + costs_.request_delay, tokeniser_free) +
                        costs_.tokenise * request.input);
  }

  [[nodiscard]] Duration next_arrival() const {
    return delivered_ < arrivals_.size() ? arrivals_[delivered_] : never;
  }

  void deliver(Duration until) {
    for (; next_arrival() <= until; ++delivered_) {
      std::ranges::min_element(schedulers_, {}, &Scheduler::load)
          ->enqueue(static_cast<int>(delivered_));
    }
  }

  void fill_pipeline() {
    // An engine that plans a step while the one before runs sees no later arrivals.
    deliver(plans_ahead_ ? last_start_ : now_);
    while (!idle_.empty() && launch(idle_.back())) {
      idle_.pop_back();
    }
  }

  bool launch(int micro_batch) {
    double tokens = 0;
    for (std::size_t rank = 0; rank < batches_.size(); ++rank) {
      batches_[rank] = schedulers_[rank].start(micro_batch);
      tokens += batches_[rank].tokens();
    }
    if (tokens == 0) {
      return false;
    }
    steps_.time(batches_, step_);
    account(1);
    Duration time = now_;
    for (int stage = 0; stage < setup_.pp; ++stage) {
      const Duration start = std::max(time, stage_free_[stage]);
      time = stage_free_[stage] = start + step_.stages[stage];
      if (options_.trace != nullptr) {
        trace_step(stage, start);
      }
    }
    last_start_ = now_;
    in_flight_.push_back({micro_batch, time});
    return true;
  }

  void account(double repeats) {
    StepClass& same = run_.classes.at(std::bit_width(static_cast<unsigned>(step_.tokens)));
    same.steps += repeats;
    same.tokens += step_.tokens * repeats;
    same.split.add(step_.split, repeats);
    same.prefill_attention += step_.prefill_attention * repeats;
  }

  void advance() {
    const Duration step_end = in_flight_.empty() ? never : in_flight_.front().end;
    const Duration arrival = idle_.empty() ? never : std::max(next_arrival(), now_);
    const Duration next = std::min(step_end, arrival);
    run_.busy += in_flight_.empty() ? Duration() : next - now_;
    now_ = next;
    if (arrival < step_end) {
      last_start_ = now_;
      return;
    }
    const int micro_batch = in_flight_.front().micro_batch;
    in_flight_.pop_front();
    idle_.push_back(micro_batch);
    for (Scheduler& scheduler : schedulers_) {
      for (int done = scheduler.finish(micro_batch, now_); done > 0; --done) {
        ++completed_;
        if (arrivals_.size() < run_.requests.size()) {
          send(now_);
        }
      }
    }
  }

  /// The time in which each micro-batch in flight takes one more step, `ahead` steps from now: the
  /// slowest one's way through the stages, or the busiest stage's work for them all.
  Duration round_time(double ahead, double accounted) {
    Duration round;
    stage_work_.assign(setup_.pp, Duration());
    for (const Flight& flight : in_flight_) {
      for (std::size_t rank = 0; rank < batches_.size(); ++rank) {
        batches_[rank] = schedulers_[rank].batch_after(flight.micro_batch, ahead);
      }
      steps_.time(batches_, step_);
      account(accounted);
      round = std::max(round, step_.split.total());
      for (int stage = 0; stage < setup_.pp; ++stage) {
        stage_work_[stage] += step_.stages[stage];
        round = std::max(round, stage_work_[stage]);
      }
    }
    return round;
  }

  void skip_steady_steps() {
    if (in_flight_.empty() || !options_.skip_steady_steps) {
      return;
    }
    const Duration until_arrival = next_arrival() - in_flight_.back().end;
    double rounds = std::floor(until_arrival / (in_flight_.back().end - now_));
    for (const Scheduler& scheduler : schedulers_) {
      rounds = rounds < 2 ? 0 : std::min(rounds, static_cast<double>(scheduler.steady_steps()));
    }
    if (rounds >= 2 && until_arrival < never) {
      rounds = std::min(rounds, std::floor(until_arrival / round_time(rounds, 0)));
    }
    if (rounds < 2) {
      return;
    }
    const Duration jump = round_time((rounds + 1) / 2, rounds) * rounds;
    for (Scheduler& scheduler : schedulers_) {
      scheduler.skip(static_cast<std::int64_t>(rounds));
    }
    for (Flight& flight : in_flight_) {
      flight.end += jump;
    }
    for (int stage = 0; stage < setup_.pp; ++stage) {
      if (options_.trace != nullptr) {
        options_.trace->add_span(track_of(stage), fmt::format("{} more rounds of decoding", rounds),
                                 stage_free_[stage], stage_free_[stage] + jump);
      }
      stage_free_[stage] += jump;
    }
    now_ += jump;
    last_start_ += jump;
    run_.busy += jump;
  }

  [[nodiscard]] std::string track_of(int stage) const {
    return "gpu" + to_text(setup_.gpus_of(0, stage));
  }

  /// The layers' parts are gathered into one span each, below the step's own.
  void trace_step(int stage, Duration start) {
    const Batch& batch = *std::ranges::max_element(batches_, {}, &Batch::tokens);
    const std::string track = track_of(stage);
    const Duration length = step_.stages[stage];
    options_.trace->add_span(
        track,
        batch.prefill > 0 ? fmt::format("prefill {} + decode {}", batch.prefill, batch.decodes)
                          : fmt::format("decode {}", batch.decodes),
        start, start + length);
    const TimeSplit& split = step_.split;
    for (const auto& [name, part] :
         {std::pair{"gemm", split.gemm}, std::pair{"attention", split.attention},
          std::pair{"collectives", split.collectives()}}) {
      const Duration end = start + length * (part / split.total());
      if (end > start) {
        options_.trace->add_span(track, name, start, end);
      }
      start = end;
    }
  }

  const ServingSetup& setup_;
  const EngineCosts& costs_;
  StepCosts& steps_;
  ReplicaLoad load_;
  ReplicaOptions options_;
  bool plans_ahead_;

  ReplicaRun run_;
  std::vector<Scheduler> schedulers_;
  /// When each request sent so far reaches the schedulers.
  std::vector<Duration> arrivals_;
  std::size_t delivered_ = 0;
  int completed_ = 0;

  std::vector<Batch> batches_;
  PipelineStep step_;
  /// Micro-batches that are not in flight. Only the last can hold requests.
  std::vector<int> idle_;
  std::deque<Flight> in_flight_;
  std::vector<Duration> stage_free_;
  std::vector<Duration> stage_work_;
  Duration now_;
  Duration last_start_;
};

}  // namespace

ReplicaRun run_replica(const ServingSetup& setup, const EngineCosts& costs,
                       const MemoryPlan& memory, StepCosts& steps, const ReplicaLoad& load,
                       const ReplicaOptions& options) {
  return Replica(setup, costs, memory, steps, load, options).run();
}

}  // namespace fabricast
