#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "scenarios/workloads/serving/kv_store.hpp"
#include "scenarios/workloads/serving/memory.hpp"
#include "scenarios/workloads/serving/request_source.hpp"

namespace fabricast {

/// Requests by the step that completes them, earliest first. Requests of equal length come in that
/// order anyway, and bypass the heap.
class Endings {
 public:
  struct Ending {
    std::int64_t step = 0;
    int request = 0;
  };
  void push(Ending ending);
  void pop();
  /// The last ending to leave is always among those in order.
  [[nodiscard]] bool empty() const { return in_order_.empty(); }
  [[nodiscard]] const Ending& first() const {
    return heap_is_first() ? heap_.front() : in_order_.front();
  }

 private:
  [[nodiscard]] bool heap_is_first() const {
    return !heap_.empty() && heap_.front().step <= in_order_.front().step;
  }

  std::deque<Ending> in_order_;
  std::vector<Ending> heap_;
};

enum class WorkerRole { both, prefill, decode };

struct SchedulerShape {
  int micro_batches = 1;
  int rank = 0;
  WorkerRole role = WorkerRole::both;
  /// For each decoding sequence: the tokens in a step, drafts included, and those that it keeps.
  double queries = 1;
  double yield = 1;
};

/// A request is complete, or on a prefill worker has more of its KV cache ready to send.
struct StepOutcome {
  int request = 0;
  int rank = 0;
  int handed_tokens = 0;
  bool last = true;
};

/// Continuous batching on one attention rank. A pipeline has a micro-batch in flight for each
/// stage, and a request stays in the micro-batch that completed its prompt. A step takes constant
/// time, plus at most a heap operation for each request that joins or leaves.
class Scheduler {
 public:
  /// `requests` must outlive the scheduler, which writes their token times.
  Scheduler(std::vector<ServedRequest>& requests, const SchedulerPolicy& policy,
            const MemoryPlan& memory, const SchedulerShape& shape = {});

  void enqueue(int request);
  /// Frees the blocks of a request that a decode worker now has.
  void release_handed(int request);
  /// How much of a prompt its prefix cache has.
  [[nodiscard]] int cached_tokens(const ServedRequest& request) const;
  /// Requests that wait or run.
  [[nodiscard]] int load() const { return load_; }

  /// Fills a micro-batch that is not in flight. It has no tokens if there is nothing to do.
  Batch start(int micro_batch);
  /// Ends its step, and appends what came of it.
  void finish(int micro_batch, Duration now, std::vector<StepOutcome>& outcomes);

  /// With every micro-batch that has work in flight: how many more steps each is sure to repeat
  /// unless a request arrives.
  [[nodiscard]] std::int64_t steady_steps() const;
  /// A micro-batch in flight, as it will be so many steps later.
  [[nodiscard]] Batch batch_after(int micro_batch, double steps) const;
  void skip(std::int64_t steps);

  [[nodiscard]] int evictions() const { return evictions_; }
  /// Whether a request ever had to wait for room in the KV cache.
  [[nodiscard]] bool cache_was_full() const { return cache_was_full_; }

 private:
  struct Pending {
    int request = 0;
    /// Output tokens so far, which have to be recomputed after an eviction.
    int generated = 0;
    int prefilled = 0;
    bool admitted = false;
  };
  struct MicroBatch {
    std::int64_t steps = 0;
    int decodes = 0;
    double context = 0;
    /// Both may hold requests that have left. The members are in order of joining.
    Endings endings;
    std::vector<int> members;
    /// What the step in flight does.
    bool decoding = false;
    bool prefilling = false;
    std::vector<Pending> completing;
    std::optional<Pending> partial;
  };

  [[nodiscard]] bool decodes_in(int request, int micro_batch) const {
    return requests_[request].micro_batch == micro_batch;
  }
  [[nodiscard]] double steps_left(const Pending& progress) const;
  [[nodiscard]] double length_held(const Pending& progress) const;
  [[nodiscard]] double output_expected(const Pending& next) const;
  [[nodiscard]] bool has_room_for_next() const;
  [[nodiscard]] bool has_seat(const MicroBatch& micro_batch) const;
  void add_decodes(int micro_batch, Batch& batch);
  void evict_newest(int micro_batch);
  void add_prompts(MicroBatch& micro_batch, Batch& batch);
  void complete(int index, Duration now, std::vector<StepOutcome>& outcomes);
  void hand_on(const Pending& progress, bool last, std::vector<StepOutcome>& outcomes);
  void start_decoding(int micro_batch, const Pending& progress, Duration now,
                      std::vector<StepOutcome>& outcomes);
  /// Returns the tokens that so many steps add.
  double advance(MicroBatch& micro_batch, std::int64_t steps);

  std::vector<ServedRequest>& requests_;
  SchedulerPolicy policy_;
  SchedulerShape shape_;
  Budgets budgets_;
  KvStore cache_;
  std::vector<MicroBatch> micro_batches_;
  /// The first may be part of the way through its prompt.
  std::deque<Pending> waiting_;
  /// The output that requests which decode have still to generate, and the steps since an eviction.
  double output_left_ = 0;
  double calm_steps_ = 0;
  int load_ = 0;
  int evictions_ = 0;
  bool cache_was_full_ = false;
};

}  // namespace fabricast
