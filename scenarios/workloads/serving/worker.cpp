#include "scenarios/workloads/serving/worker.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "sim/trace.hpp"

namespace fabricast {

ServingWorker::ServingWorker(const ServingSetup& setup, const MemoryPlan& memory, StepCosts& steps,
                             std::vector<ServedRequest>& requests, const WorkerOptions& options)
    : setup_(setup),
      steps_(steps),
      options_(options),
      batches_(options.ranks),
      idle_(setup.pp),
      stage_free_(setup.pp),
      steady_(setup.pp) {
  schedulers_.reserve(options.ranks);
  for (int rank = 0; rank < options.ranks; ++rank) {
    schedulers_.emplace_back(requests, setup.profile->policy, memory,
                             SchedulerShape{setup.pp, rank, options.role,
                                            setup.settings.draft_tokens + 1.0, setup.yield});
  }
  record_.details.kinds.resize(setup.shards.size());
  std::iota(idle_.begin(), idle_.end(), 0);
}

Duration ServingWorker::plan() {
  fill_pipeline();
  plan_skip();
  return next_event();
}

Duration ServingWorker::next_event() const {
  return std::min(in_flight_.empty() ? forever : in_flight_.front().end + jump_,
                  idle_.empty() ? forever : std::max(next_delivery(), now_ + jump_));
}

const std::vector<StepOutcome>& ServingWorker::wake() {
  take_skip();
  outcomes_.clear();
  const Duration next = next_event();
  record_.busy += in_flight_.empty() ? Duration() : next - now_;
  now_ = next;
  if (in_flight_.empty() || now_ < in_flight_.front().end) {
    last_start_ = now_;
    return outcomes_;
  }
  idle_.push_back(in_flight_.front().micro_batch);
  in_flight_.pop_front();
  for (Scheduler& scheduler : schedulers_) {
    scheduler.finish(idle_.back(), now_, outcomes_);
  }
  return outcomes_;
}

WorkerRecord ServingWorker::record() const {
  WorkerRecord record = record_;
  for (const Scheduler& scheduler : schedulers_) {
    record.evictions += scheduler.evictions();
    record.cache_was_full = record.cache_was_full || scheduler.cache_was_full();
  }
  return record;
}

void ServingWorker::fill_pipeline() {
  // An engine that plans a step while the one before runs sees no later arrivals.
  for (; next_delivery() <= (setup_.overlapped && setup_.pp == 1 ? last_start_ : now_);
       inbox_.pop_front()) {
    const Delivery& delivery = inbox_.front();
    Scheduler& scheduler = delivery.rank >= 0
                               ? schedulers_[delivery.rank]
                               : *std::ranges::min_element(schedulers_, {}, &Scheduler::load);
    if (delivery.fetched) {
      scheduler.release_handed(delivery.request);
    } else {
      scheduler.enqueue(delivery.request);
    }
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
  account(step_, 1);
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

void ServingWorker::account(const PipelineStep& step, double repeats) {
  StepClass& same = record_.classes.at(std::bit_width(static_cast<unsigned>(step.tokens)));
  same.steps += repeats;
  same.tokens += step.tokens * repeats;
  same.split.add(step.split, repeats);
  same.prefill_attention += step.prefill_attention * repeats;
  record_.details.add(step.details, repeats);
}

/// The time in which each micro-batch in flight takes one more step, `ahead` steps from now: the
/// slowest one's way through the stages, or the busiest stage's work for them all.
Duration ServingWorker::round_time(double ahead) {
  Duration round;
  stage_work_.assign(setup_.pp, Duration());
  for (std::size_t index = 0; const Flight& flight : in_flight_) {
    for (std::size_t rank = 0; rank < batches_.size(); ++rank) {
      batches_[rank] = schedulers_[rank].batch_after(flight.micro_batch, ahead);
    }
    PipelineStep& step = steady_[index++];
    steps_.time(batches_, step);
    round = std::max(round, step.split.total());
    for (int stage = 0; stage < setup_.pp; ++stage) {
      stage_work_[stage] += step.stages[stage];
      round = std::max(round, stage_work_[stage]);
    }
  }
  return round;
}

void ServingWorker::plan_skip() {
  rounds_ = 0;
  jump_ = {};
  if (in_flight_.empty() || !options_.skip_steady_steps) {
    return;
  }
  const Duration until_delivery = next_delivery() - in_flight_.back().end;
  double rounds =
      until_delivery > Duration() ? std::floor(until_delivery / (in_flight_.back().end - now_)) : 0;
  for (const Scheduler& scheduler : schedulers_) {
    rounds = rounds < 2 ? 0 : std::min(rounds, static_cast<double>(scheduler.steady_steps()));
  }
  if (rounds >= 2 && until_delivery < forever) {
    rounds = std::min(rounds, std::floor(until_delivery / round_time(rounds)));
  }
  if (rounds >= 2) {
    rounds_ = rounds;
    jump_ = round_time((rounds + 1) / 2) * rounds;
  }
}

void ServingWorker::take_skip() {
  if (rounds_ == 0) {
    return;
  }
  for (Scheduler& scheduler : schedulers_) {
    scheduler.skip(static_cast<std::int64_t>(rounds_));
  }
  for (std::size_t index = 0; Flight & flight : in_flight_) {
    flight.end += jump_;
    account(steady_[index++], rounds_);
  }
  for (int stage = 0; stage < setup_.pp; ++stage) {
    if (options_.trace != nullptr) {
      options_.trace->add_span(track_of(stage), fmt::format("{} more rounds of decoding", rounds_),
                               stage_free_[stage], stage_free_[stage] + jump_);
    }
    stage_free_[stage] += jump_;
  }
  now_ += jump_;
  last_start_ += jump_;
  record_.busy += jump_;
  rounds_ = 0;
  jump_ = {};
}

std::string ServingWorker::track_of(int stage) const {
  return fmt::format("gpu{}{}", to_text(setup_.gpus_of(options_.replica, stage)),
                     options_.role == WorkerRole::prefill ? " prefill" : "");
}

/// The layers' parts are gathered into one span each, below the step's own.
void ServingWorker::trace_step(int stage, Duration start) {
  const Batch& batch = *std::ranges::max_element(batches_, {}, &Batch::tokens);
  const std::string track = track_of(stage);
  const Duration length = step_.stages[stage];
  const std::string earlier =
      batch.earlier > 0 ? fmt::format(" after {} cached", batch.earlier) : "";
  const std::string decode =
      fmt::format("{} {}", batch.queries > 1 ? "verify" : "decode", batch.decodes);
  options_.trace->add_span(
      track,
      batch.prefill > 0 ? fmt::format("prefill {}{} + {}", batch.prefill, earlier, decode) : decode,
      start, start + length);
  const TimeSplit& split = step_.split;
  const StepDetails& details = step_.details;
  const double target_share = 1 - details.drafting / split.total();
  for (const auto& [name, part] :
       {std::pair{"gemm", split.gemm * target_share},
        std::pair{"attention", split.attention * target_share},
        std::pair{"collectives", (split.collectives() - details.context_parallel) * target_share},
        std::pair{"context-parallel collectives", details.context_parallel * target_share},
        std::pair{"drafting", details.drafting}}) {
    const Duration end = start + length * (part / split.total());
    if (end > start) {
      options_.trace->add_span(
          track, details.throttled > Duration() ? fmt::format("{}, power-limited", name) : name,
          start, end);
    }
    start = end;
  }
}

}  // namespace fabricast
