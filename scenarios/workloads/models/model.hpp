#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace fabricast {

enum class DataType { bf16, fp8, int8, int4, nvfp4, mxfp4 };
inline constexpr EnumNames<DataType, 6> data_type_names{
    "type", {"bf16", "fp8", "int8", "int4", "nvfp4", "mxfp4"}};

/// Multi-head latent attention.
struct LatentAttention {
  /// Zero if queries are not compressed.
  int q_rank = 0;
  int kv_rank = 0;
  int nope_dim = 0;
  int rope_dim = 0;
  int value_dim = 0;
};

/// A decoder-only transformer's shape.
struct Model {
  std::string id;
  /// The Hugging Face repository of a catalog model, or the path of a config.
  std::string source;
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  /// Of the dense layers' gated MLP.
  int intermediate = 0;
  int vocab = 0;
  bool tied_embeddings = false;
  /// All of them in a dense model.
  int dense_layers = 0;
  int experts = 0;
  int experts_per_token = 0;
  int expert_intermediate = 0;
  /// Of all shared experts together.
  int shared_intermediate = 0;
  int sliding_window = 0;
  int sliding_layers = 0;
  std::optional<LatentAttention> latent;
  /// The checkpoint's type.
  DataType weights = DataType::bf16;
  /// Whether the checkpoint quantises the routed experts alone.
  bool only_experts_quantised = false;
  /// Whether a dense checkpoint quantises its MLPs alone.
  bool only_mlps_quantised = false;
};

/// Parameter counts, without norms and biases.
struct ParameterCounts {
  /// Of one layer.
  double attention = 0;
  double dense_mlp = 0;
  double routed_experts = 0;
  double shared_experts = 0;
  double router = 0;
  /// Of the whole model. `embeddings` includes the output head.
  double embeddings = 0;
  double total = 0;
  /// Those that multiply each token.
  double active = 0;
};
ParameterCounts count_parameters(const Model& model);

/// From a catalog id or repository, a Hugging Face config.json or its folder. A path is relative to
/// `written_in`. Throws an InputError at `place`.
Model load_model(const std::string& name, const std::string& place = "--model",
                 const std::string& written_in = "");
std::vector<Model> catalog_models();

}  // namespace fabricast
