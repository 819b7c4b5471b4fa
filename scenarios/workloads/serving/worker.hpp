#pragma once

#include <array>
#include <deque>
#include <vector>

#include "scenarios/workloads/serving/scheduler.hpp"
#include "scenarios/workloads/serving/step_cost.hpp"

namespace fabricast {

/// Steps whose fullest rank has about the same number of tokens.
struct StepClass {
  double steps = 0;
  /// Summed over the steps, and the split over their stages too.
  double tokens = 0;
  TimeSplit split;
  Duration prefill_attention;
};

struct WorkerRecord {
  /// With a step in flight.
  Duration busy;
  /// By octave of tokens.
  std::array<StepClass, 32> classes;
  /// Summed over the steps, as PipelineStep has them.
  StepDetails details;
  int evictions = 0;
  bool cache_was_full = false;
};

struct WorkerOptions {
  int replica = 0;
  /// Attention ranks to simulate. Where they all do the same, one stands for all of them.
  int ranks = 1;
  WorkerRole role = WorkerRole::both;
  Trace* trace = nullptr;
  bool skip_steady_steps = true;
};

/// What reaches a worker: a request, or word that one's KV cache has been fetched from it.
struct Delivery {
  Duration time;
  int request = 0;
  /// Negative for the rank with the least load at that time.
  int rank = -1;
  bool fetched = false;
};

/// One copy of the model: a scheduler for each attention rank, feeding a pipeline of stages.
class ServingWorker {
 public:
  /// The arguments must outlive it.
  ServingWorker(const ServingSetup& setup, const MemoryPlan& memory, StepCosts& steps,
                std::vector<ServedRequest>& requests, const WorkerOptions& options);

  /// In order of time, which may lie ahead. Call `plan` again afterwards.
  void receive(const Delivery& delivery) { inbox_.push_back(delivery); }
  /// Starts the steps that can start, and says when to wake it; `forever` if it has nothing to do.
  /// A run of steady steps that it means to skip is not taken until then, so a delivery may cut it
  /// short.
  Duration plan();
  /// Takes the event that `plan` foresaw: a delivery, or the end of a step.
  const std::vector<StepOutcome>& wake();

  [[nodiscard]] Duration now() const { return now_; }
  [[nodiscard]] int cached_tokens(int rank, const ServedRequest& request) const {
    return schedulers_[rank].cached_tokens(request);
  }
  [[nodiscard]] WorkerRecord record() const;

 private:
  struct Flight {
    int micro_batch = 0;
    Duration end;
  };

  [[nodiscard]] Duration next_delivery() const {
    return inbox_.empty() ? forever : inbox_.front().time;
  }
  void fill_pipeline();
  bool launch(int micro_batch);
  void account(const PipelineStep& step, double repeats);
  [[nodiscard]] Duration next_event() const;
  Duration round_time(double ahead);
  void plan_skip();
  void take_skip();
  [[nodiscard]] std::string track_of(int stage) const;
  void trace_step(int stage, Duration start);

  const ServingSetup& setup_;
  StepCosts& steps_;
  WorkerOptions options_;
  WorkerRecord record_;
  std::deque<Delivery> inbox_;
  std::vector<Scheduler> schedulers_;
  std::vector<Batch> batches_;
  std::vector<StepOutcome> outcomes_;
  PipelineStep step_;
  /// Micro-batches that are not in flight. Only the last can hold requests.
  std::vector<int> idle_;
  /// In the order in which they will leave the pipeline.
  std::deque<Flight> in_flight_;
  std::vector<Duration> stage_free_;
  std::vector<Duration> stage_work_;
  /// The planned skip: so many rounds, their time, and the middle step of each flight.
  double rounds_ = 0;
  Duration jump_;
  std::vector<PipelineStep> steady_;
  Duration now_;
  Duration last_start_;
};

}  // namespace fabricast
