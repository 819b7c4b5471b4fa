// Grouped-query attention, over the whole context or a sliding window. Tensor parallelism splits
// the heads, and replicates KV heads once there are fewer than GPUs.
#include <fmt/core.h>

#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct Attention {
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  /// Zero for the whole context.
  int window = 0;

  LayerShard operator()(const Sharding& split) const {
    const AttentionHeads own{heads / split.tp, std::max(1.0, kv_heads / split.tp), 1.0 * head_dim,
                             split.kv};
    LayerShard shard{.attention = {{own, own}}};
    shard.add_matrix((own.heads + 2 * own.kv_heads) * head_dim, hidden, split.weights.attention);
    shard.add_matrix(hidden, own.heads * head_dim, split.weights.attention);
    const Bytes entry = element_size(split.kv) * own.kv_heads * head_dim * 2;
    if (window > 0) {
      shard.attention.front().reach = window;
      shard.cache = {.per_window_token = entry, .window = 1.0 * window};
    } else {
      shard.cache.per_token = entry;
    }
    return shard;
  }
};

LayerKind attention_kind(const ModelConfig& config, int hidden, int window) {
  const int heads = config.required({"num_attention_heads"}, most_heads);
  const int kv_heads = config.count_or({"num_key_value_heads"}, heads, most_heads);
  if (heads % kv_heads != 0) {
    config.fail(fmt::format("num_key_value_heads ({}) must divide num_attention_heads ({})",
                            kv_heads, heads));
  }
  const int head_dim =
      config.count_or({"head_dim"}, hidden % heads == 0 ? hidden / heads : 0, widest_head);
  if (head_dim == 0) {
    config.fail(
        fmt::format("{} heads do not divide hidden_size ({}); add head_dim", heads, hidden));
  }
  Value facts = Value::table(
      {{"attention", "gqa"}, {"heads", heads}, {"kv_heads", kv_heads}, {"head_dim", head_dim}});
  if (window > 0) {
    facts.append("sliding_window", window);
  }
  return {window > 0 ? "sliding attention" : "attention",
          Attention{hidden, heads, kv_heads, head_dim, window}, heads, kv_heads, facts};
}

std::vector<bool> layers_with_window(const ModelConfig& config, int layers) {
  if (const Value* kinds = config.find({"layer_types"})) {
    std::vector<bool> chosen = layers_marked(*kinds, "full_attention", layers);
    chosen.flip();
    return chosen;
  }
  const int period = config.count_or({"sliding_window_pattern"}, 0, most_layers);
  // Qwen's max_window_layers counts the first layers, which have no window.
  const int first = config.count_or({"max_window_layers"}, 0, most_layers);
  std::vector<bool> chosen(layers);
  for (int layer = 0; layer < layers; ++layer) {
    chosen[layer] = period > 0 ? (layer + 1) % period != 0 : layer >= first;
  }
  return chosen;
}

}  // namespace

void read_attention(const ModelConfig& config, Model& model) {
  const int window =
      config.flag_or("use_sliding_window", true)
          ? config.count_or({"sliding_window", "attention_chunk_size"}, 0, longest_context)
          : 0;
  if (window > 0 &&
      window < config.count_or({"max_position_embeddings"}, longest_context, longest_context)) {
    claim(model, &Layer::mixer, layers_with_window(config, model.depth()),
          [&] { return attention_kind(config, model.hidden, window); });
  }
  claim(model, &Layer::mixer, {}, [&] { return attention_kind(config, model.hidden, 0); });
}

}  // namespace fabricast
