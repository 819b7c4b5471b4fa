#pragma once

#include <array>
#include <deque>
#include <span>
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
  /// From the first request to the last token, and the part of that with a step in flight.
  Duration length;
  Duration busy;
  /// By octave of tokens.
  std::array<StepClass, 32> classes;
  /// The kernels of each of the model's kinds of layer.
  std::vector<Duration> kinds;
  int evictions = 0;
  bool cache_was_full = false;
};

struct WorkerOptions {
  /// Attention ranks to simulate. Where they all do the same, one stands for all of them.
  int ranks = 1;
  Trace* trace = nullptr;
  /// Whether to jump over runs of decode steps in which no request comes or goes.
  bool skip_steady_steps = true;
};

/// One copy of the model: a scheduler for each attention rank, feeding a pipeline of stages.
class ServingWorker {
 public:
  /// The arguments must outlive it.
  ServingWorker(const ServingSetup& setup, const MemoryPlan& memory, StepCosts& steps,
                RequestSource& source, const WorkerOptions& options);

  /// Starts the steps that can start, and says when to wake it; `forever` once it is done.
  Duration plan();
  /// Takes the event that `plan` foresaw: an arrival, or the end of a step.
  void wake();
  [[nodiscard]] WorkerRecord record() const;

 private:
  struct Flight {
    int micro_batch = 0;
    Duration end;
  };

  void fill_pipeline();
  bool launch(int micro_batch);
  void account(double repeats);
  [[nodiscard]] Duration next_event() const;
  Duration round_time(double ahead, double accounted);
  void skip_steady_steps();
  [[nodiscard]] std::string track_of(int stage) const;
  void trace_step(int stage, Duration start);

  const ServingSetup& setup_;
  StepCosts& steps_;
  RequestSource& source_;
  WorkerOptions options_;
  WorkerRecord record_;
  std::vector<Scheduler> schedulers_;
  std::vector<Batch> batches_;
  PipelineStep step_;
  /// Micro-batches that are not in flight. Only the last can hold requests.
  std::vector<int> idle_;
  /// In the order in which they will leave the pipeline.
  std::deque<Flight> in_flight_;
  std::vector<Duration> stage_free_;
  std::vector<Duration> stage_work_;
  Duration now_;
  Duration last_start_;
};

/// Runs workers on one clock until all are done.
void run_workers(std::span<ServingWorker> workers);

}  // namespace fabricast
