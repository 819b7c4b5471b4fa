#pragma once

#include "scenarios/workloads/models/config_keys.hpp"
#include "scenarios/workloads/models/layer.hpp"

namespace fabricast {

/// The part of sparse attention that scores every cached entry, and selects the `top` ones for a
/// query to attend to. Every GPU runs all of it.
struct Indexer {
  int heads = 0;
  int head_dim = 0;
  int top = 0;

  explicit Indexer(const ModelConfig& config)
      : heads(config.required({"index_n_heads"}, most_heads)),
        head_dim(config.required({"index_head_dim"}, widest_head)),
        top(config.required({"index_topk"}, longest_context)) {}

  /// Its queries come from `q_rank` numbers.
  void add_to(LayerShard& shard, int hidden, int q_rank, double tokens_per_entry,
              DataType type) const {
    shard.add_matrix(1.0 * heads * head_dim, q_rank, type);
    shard.add_matrix(head_dim + heads, hidden, type);
    // Scoring is one product where attention has two.
    const AttentionHeads scoring{heads / 2.0, 1, 1.0 * head_dim, DataType::fp8, true};
    shard.attention.push_back(
        {.decode = scoring, .prefill = scoring, .tokens_per_entry = tokens_per_entry});
    // Its keys are fp8 with a scale, whatever the KV cache's type.
    shard.cache.index_per_token = (bytes(head_dim) + fp32_size) / tokens_per_entry;
    shard.cache.per_token += shard.cache.index_per_token;
    shard.side_kernels += 1;
  }
};

}  // namespace fabricast
