#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scenarios/workloads/models/layer.hpp"

namespace fabricast {

/// A decoder layer's two residual blocks, as positions in Model::kinds.
struct Layer {
  /// Until a reader of layers/ has claimed the block.
  static constexpr int open = -1;
  /// What mixes tokens, such as attention.
  int mixer = open;
  int feed_forward = open;
};

/// The matrices that a quantised checkpoint leaves in bf16, besides embeddings and routers.
struct Unquantised {
  bool attention = false;
  bool mlp = false;
  bool shared_experts = false;
};

/// A decoder-only language model's shape. Cheap to copy.
struct Model {
  std::string id;
  /// The Hugging Face repository of a catalog model, or the path of a config.
  std::string source;
  int hidden = 0;
  int vocab = 0;
  bool tied_embeddings = false;
  std::vector<std::shared_ptr<const LayerKind>> kinds;
  std::vector<Layer> layers;
  /// The checkpoint's type.
  DataType weights = DataType::bf16;
  Unquantised unquantised;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  /// For each kind, how often `count` layers from `first` on have it.
  [[nodiscard]] std::vector<double> kind_counts(int first, int count) const;
  /// One for each kind.
  [[nodiscard]] std::vector<LayerShard> shards(const Sharding& sharding = {}) const;
  /// When the model is quantised to `type` as its checkpoint is.
  [[nodiscard]] WeightTypes weight_types(DataType type) const;
  /// Routed experts in a layer; zero in a dense model.
  [[nodiscard]] int experts() const;
  /// Whether so many GPUs can share each layer's heads.
  [[nodiscard]] bool splits(int tp) const;
};

/// Without norms and biases.
struct ParameterCounts {
  double total = 0;
  /// Those that multiply each token.
  double active = 0;
};

ParameterCounts count_parameters(const Model& model);
/// The fields that `inspect` shows.
Value describe(const Model& model);

/// From a catalog id or repository, a Hugging Face config.json or its folder. A path is relative to
/// `written_in`. Throws an InputError at `place`.
Model load_model(const std::string& name, const std::string& place = "--model",
                 const std::string& written_in = "");
std::vector<Model> catalog_models();

}  // namespace fabricast
