#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

/// A model and how to run it.
struct ServedModel {
  std::string name;
  Deployment deployment;
  /// Whether to try every layout in place of the deployment's own.
  bool search_layouts = false;
  /// Where the layout was asked for, for errors.
  std::string place;
};

/// The model's own deployment, or when searching each way to fill the fabric with tensor and
/// pipeline parallelism and replicas. Experts are also tried split over the tensor group, with and
/// without data-parallel attention. The simplest come first.
std::vector<Deployment> deployments_to_try(const ServedModel& model, const Fabric& fabric);

/// Whether attention is data-parallel in this deployment.
bool has_attention_dp(const Deployment& deployment, const Fabric& fabric);
/// "tp2 pp2 x2", "tp8 ep8 attention-dp".
std::string layout_text(const Layout& layout, bool attention_dp);

/// One simulated run, or why there is none.
struct Outcome {
  /// Empty if the workload does not fit.
  std::optional<Prediction> prediction;
  ErrorTerms terms;
  bool attention_dp = false;
  std::string refusal;
};

/// The run with the most output tokens/s among deployments_to_try. Throws an InputError at the
/// model's place if none of them is valid.
Outcome fastest_run(const Predictor& predictor, const ServedModel& model, const Workload& workload);

}  // namespace fabricast
