// Multi-head latent attention (MLA). Tensor parallelism splits the heads, but every GPU compresses
// queries and keys in full, and caches the whole latent vector.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct LatentAttention {
  int hidden = 0;
  int heads = 0;
  /// Zero if queries are not compressed.
  int q_rank = 0;
  int kv_rank = 0;
  int nope_dim = 0;
  int rope_dim = 0;
  int value_dim = 0;

  LayerShard operator()(const Sharding& split) const {
    const double own = heads / split.tp;
    const double cached = kv_rank + rope_dim;
    const double key_dim = nope_dim + rope_dim;
    // Decoding attends to the latent vectors themselves; prefill expands them to heads first.
    LayerShard shard{.attention = {{.decode = {own, 1, cached, split.kv, true},
                                    .prefill = {own, own, (key_dim + value_dim) / 2, split.kv}}},
                     .cache = {.per_token = element_size(split.kv) * cached},
                     .side_kernels = 1};
    const DataType type = split.weights.attention;
    shard.add_matrix(q_rank + cached, hidden, type);
    shard.add_matrix(own * key_dim, q_rank > 0 ? q_rank : hidden, type);
    shard.add_matrix(own * (nope_dim + value_dim), kv_rank, type);
    shard.add_matrix(hidden, own * value_dim, type);
    return shard;
  }
};

LayerKind latent_kind(const ModelConfig& config, int hidden) {
  const LatentAttention shape{.hidden = hidden,
                              .heads = config.required({"num_attention_heads"}, most_heads),
                              .q_rank = config.count_or({"q_lora_rank"}, 0, widest_layer),
                              .kv_rank = config.required({"kv_lora_rank"}, widest_layer),
                              .nope_dim = config.required({"qk_nope_head_dim"}, widest_head),
                              .rope_dim = config.required({"qk_rope_head_dim"}, widest_head),
                              .value_dim = config.required({"v_head_dim"}, widest_head)};
  return {
      "latent attention", shape, shape.heads, 1,
      Value::table({{"attention", "mla"},
                    {"heads", shape.heads},
                    {"kv_heads", config.count_or({"num_key_value_heads"}, shape.heads, most_heads)},
                    {"head_dim", shape.nope_dim + shape.rope_dim}})};
}

}  // namespace

void read_latent_attention(const ModelConfig& config, Model& model) {
  if (config.find({"kv_lora_rank"}) != nullptr) {
    claim(model, &Layer::mixer, {}, [&] { return latent_kind(config, model.hidden); });
  }
}

}  // namespace fabricast
