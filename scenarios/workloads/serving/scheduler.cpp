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
                     const MemoryPlan& memory, int micro_batches)
    : requests_(requests),
      policy_(policy),
      budgets_(memory.budgets),
      cache_(memory.cache, memory.kv_cache),
      micro_batches_(micro_batches) {}

void Scheduler::enqueue(int request) {
  waiting_.push_back({.request = request});
  ++load_;
}

int Scheduler::prompt_length(const Progress& progress) const {
  return requests_[progress.request].input + progress.generated;
}

int Scheduler::length_held(const Progress& progress) const {
  const ServedRequest& request = requests_[progress.request];
  return request.input + (policy_.reserves_output ? request.output : progress.generated + 1);
}

double Scheduler::output_expected(const Progress& next) const {
  if (policy_.expects_output == 0) {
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
  const Progress& next = waiting_.front();
  return next.prefilled > 0 || cache_.sequences() == 0 ||
         cache_.has_room(length_held(next) + output_expected(next), 1);
}

void Scheduler::evict_newest(int micro_batch) {
  ++evictions_;
  calm_steps_ = 0;
  if (!waiting_.empty() && waiting_.front().prefilled > 0) {
    cache_.release(length_held(waiting_.front()));
    waiting_.front().prefilled = 0;
    return;
  }
  MicroBatch& from = micro_batches_[micro_batch];
  while (requests_[from.members.back()].micro_batch != micro_batch) {
    from.members.pop_back();
  }
  ServedRequest& request = requests_[from.members.back()];
  const int generated = request.output - static_cast<int>(request.last_step - from.steps);
  request.micro_batch = ServedRequest::nowhere;
  --from.decodes;
  output_left_ -= request.output - generated;
  from.context -= request.input + generated;
  cache_.release(request.input + generated);
  waiting_.push_front({.request = from.members.back(), .generated = generated});
}

void Scheduler::add_decodes(int micro_batch, Batch& batch) {
  const MicroBatch& filling = micro_batches_[micro_batch];
  if (!policy_.reserves_output) {
    while (filling.decodes > 0 && cache_.sequences() > 1 && !cache_.has_room(filling.decodes, 0)) {
      cache_was_full_ = true;
      evict_newest(micro_batch);
    }
    cache_.grow(filling.decodes);
  }
  batch.decodes = filling.decodes;
  batch.context = filling.context;
}

void Scheduler::add_prompts(MicroBatch& micro_batch, Batch& batch) {
  int budget = budgets_.tokens - static_cast<int>(batch.decodes);
  while (!waiting_.empty() && budget > 0 && has_seat(micro_batch)) {
    if (!has_room_for_next()) {
      cache_was_full_ = true;
      return;
    }
    Progress& next = waiting_.front();
    const int left = prompt_length(next) - next.prefilled;
    if (left > budget && !policy_.fills_steps && batch.prefill > 0) {
      return;
    }
    if (next.prefilled == 0) {
      cache_.admit(length_held(next));
    }
    const int chunk = std::min(left, budget);
    batch.prefill += chunk;
    batch.pairs += chunk * (next.prefilled + (chunk + 1) / 2.0);
    budget -= chunk;
    next.prefilled += chunk;
    if (chunk == left) {
      ++batch.prompts;
      micro_batch.completing.push_back(next);
      waiting_.pop_front();
    }
  }
}

Batch Scheduler::start(int micro_batch) {
  MicroBatch& filling = micro_batches_[micro_batch];
  Batch batch;
  if (policy_.prefill_first) {
    add_prompts(filling, batch);
    if (batch.prefill == 0) {
      add_decodes(micro_batch, batch);
    }
  } else {
    const int evicted = evictions_;
    add_decodes(micro_batch, batch);
    if (evictions_ == evicted) {
      add_prompts(filling, batch);
    }
  }
  filling.decoding = batch.decodes > 0;
  filling.prefilling = batch.prefill > 0;
  return batch;
}

void Scheduler::complete(ServedRequest& request, Duration now) {
  request.last_token = now;
  request.micro_batch = ServedRequest::nowhere;
  cache_.release(request.input + request.output);
  --load_;
}

int Scheduler::finish(int micro_batch, Duration now) {
  MicroBatch& done = micro_batches_[micro_batch];
  const int load_before = load_;
  if (done.decoding) {
    ++done.steps;
    done.context += done.decodes;
    output_left_ -= done.decodes;
    ++calm_steps_;
  }
  while (!done.endings.empty() && done.endings.first().step <= done.steps) {
    ServedRequest& request = requests_[done.endings.first().request];
    if (request.micro_batch == micro_batch && request.last_step == done.steps) {
      --done.decodes;
      done.context -= request.input + request.output;
      complete(request, now);
    }
    done.endings.pop();
  }
  for (const Progress& progress : done.completing) {
    ServedRequest& request = requests_[progress.request];
    const int generated = progress.generated + 1;
    if (generated == 1) {
      request.first_token = now;
    }
    if (generated == request.output) {
      complete(request, now);
      continue;
    }
    request.micro_batch = micro_batch;
    request.last_step = done.steps + request.output - generated;
    ++done.decodes;
    output_left_ += request.output - generated;
    done.context += request.input + generated;
    done.members.push_back(progress.request);
    done.endings.push({request.last_step, progress.request});
  }
  done.completing.clear();
  done.decoding = false;
  done.prefilling = false;
  return load_before - load_;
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
      steps = std::min({steps, left - 1, 16 + micro_batch.context / micro_batch.decodes / 4});
      growth += micro_batch.decodes;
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
  return {.decodes = decodes, .context = running.context + steps * decodes};
}

void Scheduler::skip(std::int64_t steps) {
  for (MicroBatch& micro_batch : micro_batches_) {
    if (micro_batch.decoding) {
      const auto tokens = static_cast<double>(steps * micro_batch.decodes);
      micro_batch.steps += steps;
      micro_batch.context += tokens;
      output_left_ -= tokens;
      calm_steps_ += static_cast<double>(steps);
      cache_.grow(policy_.reserves_output ? 0 : tokens);
    }
  }
}

}  // namespace fabricast
