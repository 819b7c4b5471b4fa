// A mixture of experts: a router, routed experts, and shared experts that every token passes.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

constexpr int most_experts = 1 << 16;
constexpr int most_shared_experts = 256;

struct Experts {
  ExpertLayer routed;
  /// Of all shared experts together.
  int shared_width = 0;

  LayerShard operator()(const Sharding& split) const {
    LayerShard shard{.experts = routed};
    shard.experts->tp = split.expert_tp;
    shard.experts->ep = split.ep;
    shard.experts->type = split.weights.routed_experts;
    add_mlp(shard, routed.hidden, shared_width / split.tp, true, split.weights.shared_experts);
    shard.add_matrix(routed.experts, routed.hidden, DataType::bf16);
    return shard;
  }
};

std::vector<bool> layers_with_experts(const ModelConfig& config, int layers) {
  if (const Value* kinds = config.find({"mlp_layer_types"})) {
    std::vector<bool> chosen = layers_marked(*kinds, "dense", layers);
    chosen.flip();
    return chosen;
  }
  if (const Value* listed = config.find({"moe_layers"})) {
    return layers_listed(listed, layers);
  }
  // DeepSeek's period starts with an expert layer; Qwen's and Llama's end with one.
  const int first = config.count_or({"first_k_dense_replace"}, 0, most_layers);
  const int starting = config.count_or({"moe_layer_freq"}, 1, most_layers);
  const int ending =
      config.count_or({"decoder_sparse_step", "interleave_moe_layer_step"}, 1, most_layers);
  std::vector<bool> chosen = layers_listed(config.find({"mlp_only_layers"}), layers);
  for (int layer = 0; layer < layers; ++layer) {
    chosen[layer] =
        !chosen[layer] && layer >= first && layer % starting == 0 && (layer + 1) % ending == 0;
  }
  return chosen;
}

LayerKind experts_kind(const ModelConfig& config, int hidden, int experts) {
  const int width = config.count_or({"moe_intermediate_size"}, 0, widest_layer);
  const ExpertLayer routed{
      .hidden = hidden,
      .intermediate = width > 0 ? width : config.required({"intermediate_size"}, widest_layer),
      .experts = experts,
      .experts_per_token = config.required({"num_experts_per_tok", "experts_per_token"}, experts)};
  const int shared =
      config.count_or({"n_shared_experts", "num_shared_experts"}, 0, most_shared_experts);
  const int shared_width =
      config.count_or({"shared_expert_intermediate_size", "shared_intermediate_size"},
                      shared * routed.intermediate, widest_layer);
  return {.name = "experts",
          .shard = Experts{routed, shared_width},
          .facts = Value::table(
              {{"experts", experts}, {"experts_per_token", routed.experts_per_token}})};
}

}  // namespace

void read_experts(const ModelConfig& config, Model& model) {
  const Keys counts{"num_experts", "num_local_experts", "n_routed_experts"};
  if (const int experts = config.count_or(counts, 0, most_experts); experts > 0) {
    claim(model, &Layer::feed_forward, layers_with_experts(config, model.depth()),
          [&] { return experts_kind(config, model.hidden, experts); });
  } else if (config.find(counts) == nullptr && config.find({"moe_intermediate_size"}) != nullptr) {
    config.fail(
        "moe_intermediate_size says that there are experts, but not how many; add num_experts and "
        "num_experts_per_tok");
  }
}

}  // namespace fabricast
