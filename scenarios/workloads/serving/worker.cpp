#include "scenarios/workloads/serving/worker.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {

ServingWorker::ServingWorker(const ServingSetup& setup, const MemoryPlan& memory, StepCosts& steps,
                             RequestSource& source, const WorkerOptions& options)
    : setup_(setup),
      steps_(steps),
      source_(source),
      options_(options),
      schedulers_(options.ranks,
                  Scheduler(source.requests, setup.profile->policy, memory, setup.pp)),
      batches_(options.ranks),
      idle_(setup.pp),
      stage_free_(setup.pp) {
  record_.kinds.resize(setup.shards.size());
  std::iota(idle_.begin(), idle_.end(), 0);
}

Duration ServingWorker::plan() {
  fill_pipeline();
  skip_steady_steps();
  return next_event();
}

Duration ServingWorker::next_event() const {
  return std::min(in_flight_.empty() ? forever : in_flight_.front().end,
                  idle_.empty() ? forever : std::max(source_.next_arrival(), now_));
}

void ServingWorker::wake() {
  const Duration next = next_event();
  record_.busy += in_flight_.empty() ? Duration() : next - now_;
  now_ = next;
  if (in_flight_.empty() || now_ < in_flight_.front().end) {
    last_start_ = now_;
    return;
  }
  idle_.push_back(in_flight_.front().micro_batch);
  in_flight_.pop_front();
  for (Scheduler& scheduler : schedulers_) {
    for (int done = scheduler.finish(idle_.back(), now_); done > 0; --done) {
      source_.answered(now_);
    }
  }
}

WorkerRecord ServingWorker::record() const {
  WorkerRecord record = record_;
  record.length = now_;
  for (const Scheduler& scheduler : schedulers_) {
    record.evictions += scheduler.evictions();
    record.cache_was_full = record.cache_was_full || scheduler.cache_was_full();
  }
  return record;
}

void ServingWorker::fill_pipeline() {
  // An engine that plans a step while the one before runs sees no later arrivals.
  while (source_.next_arrival() <= (setup_.overlapped && setup_.pp == 1 ? last_start_ : now_)) {
    std::ranges::min_element(schedulers_, {}, &Scheduler::load)->enqueue(source_.take());
  }
  while (!idle_.empty() && launch(idle_.back())) {
    idle_.pop_back();
  }
}

bool ServingWorker::launch(int micro_batch) {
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

void ServingWorker::account(double repeats) {
  StepClass& same = record_.classes.at(std::bit_width(static_cast<unsigned>(step_.tokens)));
  same.steps += repeats;
  same.tokens += step_.tokens * repeats;
  same.split.add(step_.split, repeats);
  same.prefill_attention += step_.prefill_attention * repeats;
  for (std::size_t kind = 0; kind < step_.kinds.size(); ++kind) {
    record_.kinds[kind] += step_.kinds[kind] * repeats;
  }
}

/// The time in which each micro-batch in flight takes one more step, `ahead` steps from now: the
/// slowest one's way through the stages, or the busiest stage's work for them all.
Duration ServingWorker::round_time(double ahead, double accounted) {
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

void ServingWorker::skip_steady_steps() {
  if (in_flight_.empty() || !options_.skip_steady_steps) {
    return;
  }
  const Duration until_arrival = source_.next_arrival() - in_flight_.back().end;
  double rounds = std::floor(until_arrival / (in_flight_.back().end - now_));
  for (const Scheduler& scheduler : schedulers_) {
    rounds = rounds < 2 ? 0 : std::min(rounds, static_cast<double>(scheduler.steady_steps()));
  }
  if (rounds >= 2 && until_arrival < forever) {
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
  record_.busy += jump;
}

std::string ServingWorker::track_of(int stage) const {
  return "gpu" + to_text(setup_.gpus_of(0, stage));
}

/// The layers' parts are gathered into one span each, below the step's own.
void ServingWorker::trace_step(int stage, Duration start) {
  const Batch& batch = *std::ranges::max_element(batches_, {}, &Batch::tokens);
  const std::string track = track_of(stage);
  const Duration length = step_.stages[stage];
  options_.trace->add_span(track,
                           batch.prefill > 0
                               ? fmt::format("prefill {} + decode {}", batch.prefill, batch.decodes)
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

void run_workers(std::span<ServingWorker> workers) {
  Engine clock({});
  const auto set_alarm = [&](Tag worker) {
    if (const Duration next = workers[worker].plan(); next < forever) {
      clock.start_delay(next - clock.now(), worker);
    }
  };
  for (Tag worker = 0; worker < workers.size(); ++worker) {
    set_alarm(worker);
  }
  while (const std::optional<Completion> alarm = clock.next()) {
    workers[alarm->tag].wake();
    set_alarm(alarm->tag);
  }
}

}  // namespace fabricast
