// A mixture of experts: a router, routed experts, and shared experts that every token passes.
// Latent experts work on a narrower copy of the hidden state.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

constexpr int most_experts = 1 << 16;
constexpr int most_shared_experts = 256;

struct Experts {
  int hidden = 0;
  ExpertLayer routed;
  /// Of all shared experts together.
  int shared_width = 0;

  LayerShard operator()(const Sharding& split) const {
    LayerShard shard{.experts = routed};
    shard.experts->tp = split.expert_tp;
    shard.experts->ep = split.ep;
    shard.experts->type = split.weights.routed_experts;
    add_mlp(shard, hidden, shared_width / split.tp, routed.gated, split.weights.shared_experts);
    shard.add_matrix(routed.experts, hidden, DataType::bf16);
    if (routed.hidden != hidden) {
      shard.add_matrix(routed.hidden, hidden, split.weights.shared_experts);
      shard.add_matrix(hidden, routed.hidden, split.weights.shared_experts);
    }
    return shard;
  }
};

std::vector<bool> layers_with_experts(const ModelConfig& config, int layers) {
  if (const std::string letters = block_letters(config, layers); !letters.empty()) {
    return layers_lettered(letters, 'E');
  }
  if (const Value* kinds = config.find({"mlp_layer_types"})) {
    std::vector<bool> chosen = layers_marked(*kinds, "dense", layers);
    chosen.flip();
    return chosen;
  }
  if (const Value* listed = config.find({"moe_layers", "moe_layers_enum"})) {
    return layers_listed(listed, layers);
  }
  if (const Value* marks = config.find({"moe_layer_freq"});
      marks != nullptr && marks->is(Value::Kind::list)) {
    return layers_marked(*marks, "1", layers);
  }
  // DeepSeek's period starts with an expert layer; Qwen's and Llama's end with one.
  const int first = config.count_or(
      {"first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"}, 0, most_layers);
  const int starting = config.count_or({"moe_layer_freq"}, 1, most_layers);
  const int ending = config.count_or(
      {"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"}, 1, most_layers);
  std::vector<bool> chosen = layers_listed(config.find({"mlp_only_layers"}), layers);
  for (int layer = 0; layer < layers; ++layer) {
    chosen[layer] =
        !chosen[layer] && layer >= first && layer % starting == 0 && (layer + 1) % ending == 0;
  }
  return chosen;
}

int shared_width(const ModelConfig& config, int expert_width) {
  // Gemma's dense MLP beside the experts does what a shared expert does.
  if (config.flag_or("enable_moe_block", false)) {
    return config.required({"intermediate_size"}, widest_layer);
  }
  const int shared = config.count_or(
      {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts"}, 0, most_shared_experts);
  return config.count_or({"shared_expert_intermediate_size", "shared_intermediate_size",
                          "moe_shared_expert_intermediate_size", "share_expert_dim"},
                         shared * expert_width, widest_layer);
}

LayerKind experts_kind(const ModelConfig& config, int hidden, int experts) {
  const int width =
      config.count_or({"moe_intermediate_size", "expert_intermediate_size"}, 0, widest_layer);
  const ExpertLayer routed{
      .hidden =
          config.count_or({"moe_latent_size", "routed_expert_hidden_size"}, hidden, widest_layer),
      .intermediate = width > 0 ? width : config.required({"intermediate_size"}, widest_layer),
      .experts = experts,
      .experts_per_token =
          config.required({"num_experts_per_tok", "experts_per_token", "num_experts_per_token",
                           "top_k_experts", "moe_top_k", "moe_k"},
                          experts),
      .gated = has_gated_mlps(config)};
  return {.name = routed.hidden == hidden ? "experts" : "latent experts",
          .shard = Experts{hidden, routed, shared_width(config, routed.intermediate)},
          .facts = Value::table(
              {{"experts", experts}, {"experts_per_token", routed.experts_per_token}})};
}

}  // namespace

void read_experts(const ModelConfig& config, Model& model) {
  const Keys counts{"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"};
  if (!config.flag_or("enable_moe_block", true)) {
    return;
  }
  if (const int experts = config.count_or(counts, 0, most_experts); experts > 0) {
    claim(model, &Layer::feed_forward, layers_with_experts(config, model.depth()),
          [&] { return experts_kind(config, model.hidden, experts); });
  } else if (config.find(counts) == nullptr &&
             (config.find({"moe_intermediate_size"}) != nullptr ||
              block_letters(config, model.depth()).find('E') != std::string::npos)) {
    config.fail(
        "its keys say that there are experts, but not how many; add num_experts and "
        "num_experts_per_tok");
  }
}

}  // namespace fabricast
