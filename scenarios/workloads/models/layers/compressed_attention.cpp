// Compressed attention. One vector is both key and value for all heads. A layer attends to a short
// window, and to entries that each stand for `ratio` earlier tokens. Tensor parallelism splits the
// heads; every GPU compresses and caches in full.
#include <set>

#include <fmt/core.h>

#include "scenarios/workloads/models/layers/indexer.hpp"
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

/// Layers that compress this lightly keep too many entries to attend to all, and select by an
/// indexer. Their compressors also overlap, which doubles their weights.
constexpr int indexed_ratio = 4;

struct CompressedAttention {
  int hidden = 0;
  int heads = 0;
  int head_dim = 0;
  int q_rank = 0;
  int output_groups = 0;
  int output_rank = 0;
  int window = 0;
  /// Zero for the window alone.
  int ratio = 0;
  std::optional<Indexer> indexer;

  LayerShard operator()(const Sharding& split) const {
    const AttentionHeads own{heads / split.tp, 1, 1.0 * head_dim, split.kv, true};
    const Bytes entry = latent_entry_size(split.kv, head_dim);
    const DataType type = split.weights.attention;
    LayerShard shard{.attention = {{own, own, 1.0 * window}},
                     .cache = {.per_window_token = entry, .window = 1.0 * window},
                     .side_kernels = 1};
    shard.add_matrix(q_rank + head_dim, hidden, type);
    shard.add_matrix(own.heads * head_dim, q_rank, type);
    shard.add_matrix(output_rank, own.heads * head_dim, type);
    shard.add_matrix(hidden, 1.0 * output_groups * output_rank / split.tp, type);
    if (ratio == 0) {
      return shard;
    }
    // A compressor projects a value and a score, and buffers both until an entry is complete.
    const double overlap = indexer ? 2 : 1;
    const double projected = 2 * overlap * (head_dim + (indexer ? indexer->head_dim : 0));
    shard.add_matrix(projected, hidden, DataType::bf16);
    shard.cache.per_sequence = fp32_size * projected * overlap * ratio;
    shard.cache.per_token = entry / ratio;
    shard.side_kernels += 1;
    shard.attention.push_back({.decode = own, .prefill = own, .tokens_per_entry = 1.0 * ratio});
    if (indexer) {
      shard.attention.back().reach = indexer->top;
      shard.attention.back().selects = true;
      indexer->add_to(shard, hidden, q_rank, ratio, type);
    }
    return shard;
  }
};

LayerKind compressed_kind(const ModelConfig& config, int hidden, int ratio) {
  const CompressedAttention shape{
      .hidden = hidden,
      .heads = config.required({"num_attention_heads"}, most_heads),
      .head_dim = config.required({"head_dim"}, widest_head),
      .q_rank = config.required({"q_lora_rank"}, widest_layer),
      .output_groups = config.required({"o_groups"}, most_heads),
      .output_rank = config.required({"o_lora_rank"}, widest_layer),
      .window = config.required({"sliding_window", "window_size"}, longest_context),
      .ratio = ratio,
      .indexer = ratio == indexed_ratio ? std::optional(Indexer(config)) : std::nullopt};
  return {ratio > 0 ? fmt::format("compressed attention 1:{}", ratio) : "sliding attention", shape,
          shape.heads, 1,
          Value::table({{"attention", "compressed"},
                        {"heads", shape.heads},
                        {"kv_heads", 1},
                        {"head_dim", shape.head_dim},
                        {"sliding_window", shape.window}})};
}

}  // namespace

void read_compressed_attention(const ModelConfig& config, Model& model) {
  const Value* list = config.find({"compress_ratios"});
  if (list == nullptr) {
    return;
  }
  std::set<int> ratios;
  for (const Value& ratio : list->items()) {
    ratios.insert(ratio.as_count(0, widest_layer));
  }
  for (const int ratio : ratios) {
    claim(model, &Layer::mixer, layers_marked(*list, std::to_string(ratio), model.depth()),
          [&] { return compressed_kind(config, model.hidden, ratio); });
  }
}

}  // namespace fabricast
