#pragma once

#include "api/command.hpp"
#include "scenarios/workloads/training/training.hpp"

namespace fabricast {

struct TrainRequest {
  TrainingJob job;
  Fabric fabric;
  Model model;
  bool explain = false;
  std::optional<std::string> trace_file;
};

struct TrainResult : Result {
  explicit TrainResult(TrainRequest given);
  [[nodiscard]] Value fields() const override;

  TrainRequest request;
  TrainingStep step;
};

}  // namespace fabricast
