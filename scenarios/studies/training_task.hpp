#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/layout_search.hpp"
#include "scenarios/workloads/training/training.hpp"

namespace fabricast {

/// What a comparison or a plan trains, in place of serving.
struct TrainingTask {
  /// The ways to run it, of which each fabric takes its fastest.
  std::vector<TrainingJob> jobs;
  /// Of the whole job.
  std::optional<double> tokens;
  std::string place;

  [[nodiscard]] std::optional<Duration> time_at(double tok_s) const {
    return tokens ? std::optional(seconds(*tokens / tok_s)) : std::nullopt;
  }
};

struct TrainingRun {
  TrainingJob job;
  TrainingStep step;
};

/// Those of a job, and `tokens`.
std::vector<std::string> training_task_keys();
/// A key with a list stands for a job with each of its values.
TrainingTask read_training_task(const Value& keys);

/// Throws an InputError if the fabric can take none of the jobs for a reason other than memory.
Outcome fastest_training(const Fabric& fabric, const Model& model, const TrainingTask& task);

/// "fsdp tp2".
std::string layout_text(const TrainingJob& job);

}  // namespace fabricast
