#pragma once

#include "api/command.hpp"
#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

struct PredictRequest {
  Predictor predictor;
  Deployment deployment;
  std::vector<Workload> workloads;
  bool explain = false;
  /// Of the last workload.
  std::optional<std::string> trace_file;
  Workers workers;
};

struct PredictedRun {
  Workload workload;
  Prediction prediction;
  ErrorTerms terms;
};

struct PredictResult : Result {
  explicit PredictResult(PredictRequest given);
  [[nodiscard]] Value fields() const override;

  PredictRequest request;
  /// For each workload.
  std::vector<PredictedRun> runs;
  /// Shell lines that start the deployment.
  std::string launch;
};

}  // namespace fabricast
