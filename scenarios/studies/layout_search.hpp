#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/sample.hpp"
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
  /// Leaves out the layouts on which NCCL's P2P level has no bearing.
  bool only_through_cpus = false;
};

/// The model's own deployment, or when searching each way to fill the fabric with tensor and
/// pipeline parallelism and replicas. Experts are also tried split over the tensor group, with and
/// without data-parallel attention. The simplest come first.
std::vector<Deployment> deployments_to_try(const ServedModel& model, const Fabric& fabric);

/// Whether any of these GPUs reaches the first only through a CPU.
bool crosses_cpu(const Fabric& fabric, const GpuList& gpus);
/// The same for the GPUs of any one replica. False for a layout that is not valid.
bool talks_through_cpu(const Fabric& fabric, const Deployment& deployment,
                       const GpuList& by_wiring);

/// The GPUs of the first tensor-parallel group, or without one of the first pipeline.
GpuList first_group(const Layout& layout);

/// Whether attention is data-parallel in this deployment.
bool has_attention_dp(const Deployment& deployment, const Fabric& fabric);
/// "tp2 pp2 x2", "tp8 ep8 attention-dp".
std::string layout_text(const Layout& layout, bool attention_dp);

struct TrainingRun;

/// One simulated run, or why there is none.
struct Outcome {
  /// One of these two, unless the workload does not fit.
  std::optional<Prediction> prediction;
  std::shared_ptr<const TrainingRun> training;
  ErrorTerms terms;
  bool attention_dp = false;
  std::string refusal;

  /// Output tokens/s, or trained ones.
  [[nodiscard]] std::optional<Sample> throughput() const;
  /// The same without its errors, and zero without a run.
  [[nodiscard]] double tok_s() const;
  /// All that are used.
  [[nodiscard]] std::size_t gpu_count() const;
  /// The first GPUs that run collectives together.
  [[nodiscard]] GpuList first_group() const;
};

/// The run with the most output tokens/s among deployments_to_try, less those that a short run
/// shows to be far behind it or behind `to_beat`. Throws an InputError at the model's place if none
/// of them is valid.
Outcome fastest_run(const Predictor& predictor, const ServedModel& model, const Workload& workload,
                    double to_beat = 0);

}  // namespace fabricast
