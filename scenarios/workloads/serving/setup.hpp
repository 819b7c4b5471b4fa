#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/workloads/serving/deployment.hpp"
#include "scenarios/workloads/serving/engine_costs.hpp"
#include "scenarios/workloads/serving/settings.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// Consecutive layers on the GPUs of one tensor-parallel group.
struct PipelineStage {
  int layers = 0;
  /// How many blocks of each of the model's kinds.
  std::vector<double> kind_counts;
};

/// A deployment checked against a fabric, with nothing left open but the engine's defaults.
struct ServingSetup {
  Model model;
  int tp = 1;
  int pp = 1;
  int ep = 1;
  int replicas = 1;
  /// With `tp` varying fastest, then the stage, then the replica.
  GpuList gpus;
  DataType weights = DataType::bf16;
  DataType kv = DataType::bf16;
  ServingEngine engine;
  const EngineProfile* profile = nullptr;
  EngineCosts costs;
  ServingSettings settings;
  /// For each of the model's kinds, one GPU's part and how often the whole model has it.
  std::vector<LayerShard> shards;
  std::vector<double> kind_counts;
  std::vector<PipelineStage> stages;

  /// Under speculation: the tokens that a round yields, and the model that drafts, which runs on
  /// the last stage's GPUs.
  double yield = 1;
  std::optional<Model> draft_model;
  std::shared_ptr<const ServingSetup> drafter;
  /// The separate prefill workers, if there are any.
  std::shared_ptr<const ServingSetup> prefill;

  /// Fills in `shards`, `kind_counts`, `stages` and `drafter` for the layout and types.
  void divide_model();
  [[nodiscard]] Sharding sharding() const;
  /// Whether the CPU prepares the next step while the GPUs run this one.
  bool overlapped = false;

  /// The GPUs of a stage that each schedule requests of their own.
  [[nodiscard]] int attention_ranks() const {
    return settings.attention_dp ? tp / settings.attention_tp : 1;
  }
  /// The GPUs that share one request's attention heads and dense matrices.
  [[nodiscard]] int head_ranks() const { return tp / attention_ranks(); }
  /// The GPUs that share a dense MLP and the output head.
  [[nodiscard]] int dense_ranks() const { return profile->splits_dense_mlps ? tp : head_ranks(); }
  /// Whether a layer's dense matrices take the tokens of all attention ranks.
  [[nodiscard]] bool gathers_for(const LayerShard& layer) const {
    return dense_ranks() > head_ranks() && layer.is_dense_mlp();
  }
  [[nodiscard]] GpuList gpus_of(int replica, int stage) const;
};

bool has_latent_attention(const ServingSetup& setup);

/// `by_wiring` is the fabric's gpus_by_wiring. Throws an InputError for a layout that the model or
/// the fabric cannot take, or a bad setting.
ServingSetup set_up(const Fabric& fabric, const Deployment& deployment,
                    const Parameters& parameters, const GpuList& by_wiring);
/// Throws an InputError for a [serving] table with a bad key or value.
void check_serving_table(const Value& table);
/// Throws an InputError for a workload beyond the limits.
void check_workload(const Workload& workload);
}  // namespace fabricast
