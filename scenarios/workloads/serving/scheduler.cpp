#include "scenarios/workloads/serving/scheduler.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

namespace fabricast {

void Endings::push(Ending ending) {
  if (in_order_.empty() || in_order_.back().step <= ending.step) {
    in_order_.push_back(ending);
  } else {
    heap_.push_back(ending);
    std::ranges::push_heap(heap_, std::greater(), &Ending::step);
  }
}

void Endings::pop() {
  if (heap_is_first()) {
    std::ranges::pop_heap(heap_, std::greater(), &Ending::step);
    heap_.pop_back();
  } else {
    in_order_.pop_front();
  }
}

Scheduler::Scheduler(std::vector<ServedRequest>& requests, const SchedulerPolicy& policy,
                     const MemoryPlan& memory, const SchedulerShape& shape)
    : requests_(requests),
      policy_(policy),
      shape_(shape),
      budgets_(memory.budgets),
      cache_(memory),
      micro_batches_(shape.micro_batches) {}

void Scheduler::enqueue(int request) {
  waiting_.push_back({.request = request});
  ++load_;
}

void Scheduler::release_handed(int request) {
  cache_.release(requests_[request].prompt, length_held({request}));
}

int Scheduler::cached_tokens(const ServedRequest& request) const {
  return cache_.match(request.prompt, request.input).cached;
}

/// The steps that a request decodes after the one that completes its prompt.
double Scheduler::steps_left(const Pending& progress) const {
  return std::ceil((requests_[progress.request].output - progress.generated - 1) / shape_.yield);
}

double Scheduler::length_held(const Pending& progress) const {
  const bool reserves = policy_.reserves_output && shape_.role != WorkerRole::prefill;
  return requests_[progress.request].input + progress.generated + 1 +
         (reserves ? steps_left(progress) * shape_.yield : 0);
}

double Scheduler::output_expected(const Pending& next) const {
  if (policy_.expects_output == 0 || shape_.role == WorkerRole::prefill) {
    return 0;
  }
  // SGLang's figures.
  constexpr double most_each = 4096;
  constexpr double steps_to_fall = 600;
  constexpr double lowest = 0.14;
  const double share =
      policy_.expects_output * std::max(lowest, 1 - (1 - lowest) * calm_steps_ / steps_to_fall);
  return share * std::min(output_left_, most_each * cache_.sequences()) +
         std::min(most_each, requests_[next.request].output - next.generated - 1.0);
}

bool Scheduler::has_seat(const MicroBatch& micro_batch) const {
  const auto seated = [](const MicroBatch& it) { return it.decodes + std::ssize(it.completing); };
  std::ptrdiff_t taken = seated(micro_batch);
  if (policy_.limits_whole_pipeline) {
    taken = std::transform_reduce(micro_batches_.begin(), micro_batches_.end(), std::ptrdiff_t{0},
                                  std::plus(), seated);
  }
  return taken < budgets_.sequences;
}

bool Scheduler::has_room_for_next() const {
  const Pending& next = waiting_.front();
  if (next.admitted || cache_.sequences() == 0) {
    return true;
  }
  const ServedRequest& request = requests_[next.request];
  return cache_.has_room(length_held(next) + output_expected(next) -
                             cache_.match(request.prompt, request.input).pinned,
                         1);
}

void Scheduler::evict_newest(int micro_batch) {
  ++evictions_;
  calm_steps_ = 0;
  if (!waiting_.empty() && waiting_.front().admitted) {
    cache_.release(requests_[waiting_.front().request].prompt, length_held(waiting_.front()));
    waiting_.front().admitted = false;
    return;
  }
  MicroBatch& from = micro_batches_[micro_batch];
  while (!decodes_in(from.members.back(), micro_batch)) {
    from.members.pop_back();
  }
  ServedRequest& request = requests_[from.members.back()];
  const double to_come = static_cast<double>(request.last_step - from.steps) * shape_.yield;
  const double length = request.final_length - to_come;
  request.micro_batch = ServedRequest::nowhere;
  --from.decodes;
  output_left_ -= to_come;
  from.context -= length;
  cache_.release(request.prompt, length);
  waiting_.push_front(
      {.request = from.members.back(),
       .generated = std::min(request.output - 1, static_cast<int>(length + 1e-6) - request.input)});
}

void Scheduler::add_decodes(int micro_batch, Batch& batch) {
  const MicroBatch& filling = micro_batches_[micro_batch];
  if (!policy_.reserves_output) {
    while (filling.decodes > 0 && cache_.sequences() > 1 &&
           !cache_.has_room(filling.decodes * shape_.yield, 0)) {
      cache_was_full_ = true;
      evict_newest(micro_batch);
    }
    cache_.grow(filling.decodes * shape_.yield);
  }
  batch.decodes += filling.decodes;
  batch.context += filling.context;
}

void Scheduler::add_prompts(MicroBatch& micro_batch, Batch& batch) {
  int budget = budgets_.tokens - static_cast<int>(batch.tokens());
  while (!waiting_.empty() && budget > 0 && has_seat(micro_batch)) {
    if (!has_room_for_next()) {
      cache_was_full_ = true;
      return;
    }
    Pending& next = waiting_.front();
    ServedRequest& request = requests_[next.request];
    // A prompt that another worker has prefilled joins as a decode.
    const bool received = shape_.role == WorkerRole::decode && next.generated == 0;
    const int done = next.admitted ? next.prefilled
                     : received    ? request.input
                                   : cached_tokens(request);
    const int left = request.input + next.generated - done;
    if (left > budget && !policy_.fills_steps && batch.prefill > 0) {
      return;
    }
    if (!next.admitted) {
      next.admitted = true;
      request.cached = next.generated == 0 && !received ? done : request.cached;
      cache_.admit(request.prompt, length_held(next));
    }
    const int chunk = std::min(left, budget);
    batch.prefill += chunk;
    batch.pairs += chunk * (done + (chunk + 1) / 2.0);
    batch.earlier += received ? 0 : done;
    budget -= chunk;
    next.prefilled = done + chunk;
    if (chunk < left) {
      micro_batch.partial = next;
      return;
    }
    ++(received ? batch.decodes : batch.prompts);
    batch.context += received ? done : 0;
    micro_batch.completing.push_back(next);
    waiting_.pop_front();
  }
}

Batch Scheduler::start(int micro_batch) {
  MicroBatch& filling = micro_batches_[micro_batch];
  Batch batch{.queries = shape_.queries};
  filling.decoding = true;
  if (policy_.prefill_first) {
    add_prompts(filling, batch);
    filling.decoding = batch.prefill == 0;
    if (filling.decoding) {
      add_decodes(micro_batch, batch);
    }
  } else {
    const int evicted = evictions_;
    add_decodes(micro_batch, batch);
    if (evictions_ == evicted) {
      add_prompts(filling, batch);
    }
  }
  filling.decoding = filling.decoding && filling.decodes > 0;
  filling.prefilling = batch.prefill > 0 || !filling.completing.empty();
  return batch;
}

void Scheduler::complete(int index, Duration now, std::vector<StepOutcome>& outcomes) {
  ServedRequest& request = requests_[index];
  request.last_token = now;
  request.micro_batch = ServedRequest::nowhere;
  cache_.release(request.prompt, request.final_length);
  --load_;
  outcomes.push_back({index, shape_.rank});
}

void Scheduler::hand_on(const Pending& progress, bool last, std::vector<StepOutcome>& outcomes) {
  ServedRequest& request = requests_[progress.request];
  outcomes.push_back({progress.request, shape_.rank, progress.prefilled - request.handed, last});
  request.handed = progress.prefilled;
  load_ -= last ? 1 : 0;
}

void Scheduler::start_decoding(int micro_batch, const Pending& progress, Duration now,
                               std::vector<StepOutcome>& outcomes) {
  MicroBatch& joined = micro_batches_[micro_batch];
  ServedRequest& request = requests_[progress.request];
  const double steps = steps_left(progress);
  const double length = request.input + progress.generated + 1;
  request.first_token = progress.generated == 0 ? now : request.first_token;
  request.final_length = length + steps * shape_.yield;
  if (steps == 0) {
    complete(progress.request, now, outcomes);
    return;
  }
  request.micro_batch = micro_batch;
  request.last_step = joined.steps + static_cast<std::int64_t>(steps);
  ++joined.decodes;
  output_left_ += steps * shape_.yield;
  joined.context += length;
  joined.members.push_back(progress.request);
  joined.endings.push({request.last_step, progress.request});
}

void Scheduler::finish(int micro_batch, Duration now, std::vector<StepOutcome>& outcomes) {
  MicroBatch& done = micro_batches_[micro_batch];
  if (done.decoding) {
    advance(done, 1);
  }
  while (!done.endings.empty() && done.endings.first().step <= done.steps) {
    const int index = done.endings.first().request;
    if (decodes_in(index, micro_batch) && requests_[index].last_step == done.steps) {
      --done.decodes;
      done.context -= requests_[index].final_length;
      complete(index, now, outcomes);
    }
    done.endings.pop();
  }
  for (const Pending& progress : done.completing) {
    if (shape_.role == WorkerRole::prefill) {
      hand_on(progress, true, outcomes);
    } else {
      start_decoding(micro_batch, progress, now, outcomes);
    }
  }
  if (done.partial && shape_.role == WorkerRole::prefill && policy_.pushes_kv_chunks) {
    hand_on(*done.partial, false, outcomes);
  }
  done.partial.reset();
  done.completing.clear();
  done.decoding = false;
  done.prefilling = false;
}

std::int64_t Scheduler::steady_steps() const {
  const bool admissible = !waiting_.empty() && has_room_for_next();
  double steps = std::numeric_limits<int>::max();
  double growth = 0;
  for (const MicroBatch& micro_batch : micro_batches_) {
    if (micro_batch.prefilling || (admissible && has_seat(micro_batch))) {
      return 0;
    }
    if (micro_batch.decoding) {
      const auto left = static_cast<double>(micro_batch.endings.first().step - micro_batch.steps);
      // A step's time is almost linear in its context, so the middle step can stand for a run
      // over which the context grows by a quarter.
      steps = std::min(
          {steps, left - 1, 16 + micro_batch.context / micro_batch.decodes / 4 / shape_.yield});
      growth += micro_batch.decodes * shape_.yield;
    }
  }
  if (!policy_.reserves_output && growth > 0) {
    steps = std::min(steps, cache_.spare_tokens() / growth);
  }
  return static_cast<std::int64_t>(std::max(steps, 0.0));
}

Batch Scheduler::batch_after(int micro_batch, double steps) const {
  const MicroBatch& running = micro_batches_[micro_batch];
  const double decodes = running.decodes;
  return {.decodes = decodes,
          .context = running.context + steps * decodes * shape_.yield,
          .queries = shape_.queries};
}

double Scheduler::advance(MicroBatch& micro_batch, std::int64_t steps) {
  const double tokens = static_cast<double>(steps) * micro_batch.decodes * shape_.yield;
  micro_batch.steps += steps;
  micro_batch.context += tokens;
  output_left_ -= tokens;
  calm_steps_ += static_cast<double>(steps);
  return tokens;
}

void Scheduler::skip(std::int64_t steps) {
  for (MicroBatch& micro_batch : micro_batches_) {
    if (micro_batch.decoding) {
      const double tokens = advance(micro_batch, steps);
      cache_.grow(policy_.reserves_output ? 0 : tokens);
    }
  }
}

}  // namespace fabricast
