// Grouped-query attention, over the whole context or a sliding window. Tensor parallelism splits
// the heads, and replicates KV heads once there are fewer than GPUs.
#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct Attention {
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int key_dim = 0;
  int value_dim = 0;
  /// Zero for the whole context.
  int window = 0;
  /// A gate on the output doubles the query matrix.
  bool gated = false;
  /// Whether one matrix gives both keys and values.
  bool keys_are_values = false;
  /// Whether it reads an earlier layer's KV cache, and has none of its own.
  bool shares_cache = false;
  /// Whether the norms of queries and keys span all heads, and so all GPUs.
  bool norms_all_heads = false;

  LayerShard operator()(const Sharding& split) const {
    const AttentionHeads own{heads / split.tp, std::max(1.0, kv_heads / split.tp),
                             (key_dim + value_dim) / 2.0, split.kv};
    const double cached = shares_cache ? 0 : own.kv_heads * (key_dim + value_dim);
    LayerShard shard{.attention = {{own, own}},
                     .norm_reduction = fp32_size * (norms_all_heads ? 2 : 0)};
    shard.add_matrix(own.heads * key_dim * (gated ? 2 : 1) + cached / (keys_are_values ? 2 : 1),
                     hidden, split.weights.attention);
    shard.add_matrix(hidden, own.heads * value_dim, split.weights.attention);
    if (window > 0) {
      shard.attention.front().reach = window;
      shard.cache = {.per_window_token = element_size(split.kv) * cached, .window = 1.0 * window};
    } else {
      shard.cache.per_token = element_size(split.kv) * cached;
    }
    return shard;
  }
};

/// The heads that `keys` give, with those of `shape` for any that are absent.
void read_heads(const ModelConfig& keys, const std::string& prefix, Attention& shape) {
  shape.heads = keys.count_or({prefix + "num_attention_heads"}, shape.heads, most_heads);
  shape.kv_heads = keys.count_or({prefix + "num_key_value_heads", prefix + "num_attention_groups",
                                  "num_" + prefix + "key_value_heads"},
                                 shape.kv_heads, most_heads);
  shape.key_dim = keys.count_or({prefix + "head_dim"}, shape.key_dim, widest_head);
  shape.value_dim = keys.count_or({prefix + "v_head_dim"}, shape.value_dim, widest_head);
}

Attention read_shape(const ModelConfig& config, int hidden, int window) {
  const int heads = config.required({"num_attention_heads"}, most_heads);
  // Models with Gated DeltaNet gate their full layers, whether or not a key says so.
  Attention shape{.hidden = hidden,
                  .heads = heads,
                  .kv_heads = heads,
                  .key_dim = hidden % heads == 0 ? hidden / heads : 0,
                  .window = window,
                  .gated = config.flag_or("attn_output_gate",
                                          config.find({"linear_num_value_heads"}) != nullptr),
                  .keys_are_values = config.flag_or("attention_k_eq_v", false) && window == 0,
                  .norms_all_heads = config.text_of({"qk_norm_type"}) == "per_layer"};
  read_heads(config, "", shape);
  read_heads(config, window > 0 ? "swa_" : "global_", shape);
  if (const Value* other = config.find({"attention_other_setting"});
      other != nullptr && window > 0) {
    read_heads(ModelConfig(*other), "", shape);
  }
  if (shape.heads % shape.kv_heads != 0) {
    config.fail(fmt::format("num_key_value_heads ({}) must divide num_attention_heads ({})",
                            shape.kv_heads, shape.heads));
  }
  if (shape.key_dim == 0) {
    config.fail(
        fmt::format("{} heads do not divide hidden_size ({}); add head_dim", heads, hidden));
  }
  shape.value_dim = shape.value_dim > 0 ? shape.value_dim : shape.key_dim;
  return shape;
}

LayerKind kind_of(const Attention& shape) {
  Value facts = Value::table({{"attention", "gqa"},
                              {"heads", shape.heads},
                              {"kv_heads", shape.kv_heads},
                              {"head_dim", shape.key_dim}});
  if (shape.window > 0) {
    facts.append("sliding_window", shape.window);
  }
  return {fmt::format("{}attention{}", shape.window > 0 ? "sliding " : "",
                      shape.shares_cache ? ", shared cache" : ""),
          shape, shape.heads, shape.kv_heads, facts};
}

/// Refuses a layer that no reader before has claimed, and that is not attention either.
void check_open_layers(const ModelConfig& config, const Model& model) {
  static constexpr std::array known{"full_attention", "sliding_attention", "chunked_attention",
                                    "attention", "1"};
  const Value* kinds = config.find({"layer_types", "attn_type_list"});
  for (int layer = 0; kinds != nullptr &&
                      layer < std::min<int>(model.depth(), static_cast<int>(kinds->items().size()));
       ++layer) {
    const std::string kind = kinds->items()[layer].as_text();
    if (model.layers[layer].mixer == Layer::open && std::ranges::find(known, kind) == known.end()) {
      kinds->fail(fmt::format("cannot model layers of the type {}", in_quotes(kind)));
    }
  }
}

std::vector<bool> layers_with_window(const ModelConfig& config, int layers) {
  if (const Value* kinds = config.find({"layer_types"})) {
    std::vector<bool> chosen = layers_marked(*kinds, "full_attention", layers);
    chosen.flip();
    return chosen;
  }
  if (const Value* pattern = config.find({"hybrid_layer_pattern"})) {
    return layers_marked(*pattern, "1", layers);
  }
  if (const int period = config.count_or({"sliding_window_pattern"}, 0, most_layers); period > 0) {
    return all_but_every(period, layers);
  }
  // Qwen's max_window_layers counts the first layers, which have no window.
  return layers_from(config.count_or({"max_window_layers"}, 0, most_layers), layers);
}

}  // namespace

void read_attention(const ModelConfig& config, Model& model) {
  check_open_layers(config, model);
  const std::vector<bool> sharing =
      layers_from(model.depth() - config.count_or({"num_kv_shared_layers"}, 0, model.depth() - 1),
                  model.depth());
  const auto claim_layers = [&](const std::vector<bool>& chosen, int window) {
    std::vector<bool> and_sharing = sharing;
    std::transform(chosen.begin(), chosen.end(), sharing.begin(), and_sharing.begin(),
                   std::logical_and());
    for (const bool shares : {true, false}) {
      claim(model, &Layer::mixer, shares ? and_sharing : chosen, [&] {
        Attention shape = read_shape(config, model.hidden, window);
        shape.shares_cache = shares;
        return kind_of(shape);
      });
    }
  };
  const int window =
      config.flag_or("use_sliding_window", true)
          ? config.count_or({"sliding_window", "attention_chunk_size"}, 0, longest_context)
          : 0;
  if (window > 0 &&
      window < config.count_or({"max_position_embeddings"}, longest_context, longest_context)) {
    claim_layers(layers_with_window(config, model.depth()), window);
  }
  claim_layers(layers_from(0, model.depth()), 0);
}

}  // namespace fabricast
