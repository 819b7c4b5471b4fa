#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "scenarios/workloads/models/layer.hpp"

namespace fabricast {

/// A decoder layer's two residual blocks, as positions in Model::kinds.
struct Layer {
  /// Until a reader of layers/ has claimed the block.
  static constexpr int open = -1;
  /// In a layer that has only its other block.
  static constexpr int absent = -2;
  /// What mixes tokens, such as attention.
  int mixer = open;
  int feed_forward = open;
};

/// A decoder-only language model's shape. Cheap to copy.
struct Model {
  std::string id;
  /// The Hugging Face repository of a catalog model, or the path of a config.
  std::string source;
  int hidden = 0;
  int vocab = 0;
  bool tied_embeddings = false;
  /// Parameters of further tables that are only looked up, such as an embedding for each layer.
  double extra_embeddings = 0;
  /// Copies of the hidden state that pass from layer to layer.
  int residual_streams = 1;
  /// Whether the checkpoint has a layer for multi-token prediction.
  bool has_mtp = false;
  /// The longest sequence that it was made for; zero if unknown.
  int context_limit = 0;
  std::vector<std::shared_ptr<const LayerKind>> kinds;
  std::vector<Layer> layers;
  /// The checkpoint's narrowest type, and the type of each part.
  DataType weights = DataType::bf16;
  WeightTypes stored;
  /// So many weights in a row share a scale, and cannot be split among GPUs.
  int quantisation_block = 1;
  /// The KV cache's type, unless the user names one.
  DataType kv = DataType::bf16;
  Warnings warnings;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  /// For each kind, how often `count` layers from `first` on have it.
  [[nodiscard]] std::vector<double> kind_counts(int first, int count) const;
  /// One for each kind.
  [[nodiscard]] std::vector<LayerShard> shards(const Sharding& sharding = {}) const;
  /// When the model is quantised to `type`. Parts that its checkpoint keeps wider stay so.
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
/// Whether each slice of a matrix of the checkpoint's type holds whole quantisation blocks.
bool keeps_blocks_whole(const Model& model, const Sharding& sharding);
/// The fields that `inspect` shows.
Value describe(const Model& model);

/// From a catalog id or repository, a Hugging Face config.json or its folder. A path is relative to
/// `written_in`. Throws an InputError at `place`.
Model load_model(const std::string& name, const std::string& place = "--model",
                 const std::string& written_in = "");
std::vector<Model> catalog_models();

}  // namespace fabricast
