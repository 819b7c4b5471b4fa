// Multi-head latent attention (MLA), dense or made sparse by an indexer. Tensor parallelism splits
// the heads, but every GPU compresses queries and keys in full, and caches the whole latent vector.
#include "scenarios/workloads/models/layers/indexer.hpp"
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
  bool gated = false;
  std::optional<Indexer> indexer;
  /// Whether it takes the selection of the last layer that ran its indexer.
  bool reuses_selection = false;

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
    shard.add_matrix(q_rank + cached + (gated ? own * value_dim : 0), hidden, type);
    shard.add_matrix(own * key_dim, q_rank > 0 ? q_rank : hidden, type);
    shard.add_matrix(own * (nope_dim + value_dim), kv_rank, type);
    shard.add_matrix(hidden, own * value_dim, type);
    if (indexer) {
      // Each query has entries of its own, so prefill cannot expand them for all to use.
      AttentionPass& pass = shard.attention.front();
      pass.prefill = pass.decode;
      pass.reach = indexer->top;
      pass.selects = true;
      shard.cache.per_token = latent_entry_size(split.kv, cached);
    }
    if (indexer && !reuses_selection) {
      indexer->add_to(shard, hidden, q_rank > 0 ? q_rank : hidden, 1, type);
    }
    return shard;
  }
};

LayerKind latent_kind(const ModelConfig& config, int hidden, bool reuses_selection) {
  const bool sparse = config.find({"index_topk"}) != nullptr;
  const LatentAttention shape{.hidden = hidden,
                              .heads = config.required({"num_attention_heads"}, most_heads),
                              .q_rank = config.count_or({"q_lora_rank"}, 0, widest_layer),
                              .kv_rank = config.required({"kv_lora_rank"}, widest_layer),
                              .nope_dim = config.required({"qk_nope_head_dim"}, widest_head),
                              .rope_dim = config.required({"qk_rope_head_dim"}, widest_head),
                              .value_dim = config.required({"v_head_dim"}, widest_head),
                              .gated = config.flag_or("mla_use_output_gate", false),
                              .indexer = sparse ? std::optional(Indexer(config)) : std::nullopt,
                              .reuses_selection = reuses_selection};
  const std::string name = sparse ? "sparse attention" : "latent attention";
  return {
      reuses_selection ? name + ", shared index" : name, shape, shape.heads, 1,
      Value::table({{"attention", "mla"},
                    {"heads", shape.heads},
                    {"kv_heads", config.count_or({"num_key_value_heads"}, shape.heads, most_heads)},
                    {"head_dim", shape.nope_dim + shape.rope_dim}})};
}

}  // namespace

Bytes latent_entry_size(DataType kv, double width) {
  // 656 bytes for 576 numbers, and 584 for 512.
  return element_size(kv) * width * (kv == DataType::bf16 ? 1 : 1.14);
}

void read_latent_attention(const ModelConfig& config, Model& model) {
  if (config.find({"kv_lora_rank"}) == nullptr) {
    return;
  }
  if (const Value* indexers = config.find({"indexer_types"})) {
    claim(model, &Layer::mixer, layers_marked(*indexers, "shared", model.depth()),
          [&] { return latent_kind(config, model.hidden, true); });
  }
  claim(model, &Layer::mixer, {}, [&] { return latent_kind(config, model.hidden, false); });
}

}  // namespace fabricast
