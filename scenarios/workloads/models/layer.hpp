#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "scenarios/workloads/kernels/kernel_model.hpp"

// All that serving and training know of a layer. Each kind in layers/ describes itself this way.
namespace fabricast {

/// Of one number that flows between kernels or GPUs.
inline constexpr Bytes bf16_size = bytes(2);
inline constexpr Bytes fp32_size = bytes(4);

/// The types of a checkpoint's matrices, by their part in a layer.
struct WeightTypes {
  DataType attention = DataType::bf16;
  DataType mlp = DataType::bf16;
  DataType shared_experts = DataType::bf16;
  DataType routed_experts = DataType::bf16;
};

/// How layers are divided among GPUs.
struct Sharding {
  /// The GPUs that split attention heads and shared experts, and those that split a dense MLP.
  double tp = 1;
  double mlp_tp = tp;
  /// Routed experts are dealt out to `ep` ranks, and each is split `expert_tp` ways.
  int expert_tp = 1;
  int ep = 1;
  WeightTypes weights;
  DataType kv = DataType::bf16;
};

/// What layers keep in the KV cache, recurrent state included.
struct CacheUse {
  Bytes per_token;
  /// Kept only for a sequence's last `window` tokens.
  Bytes per_window_token;
  double window = 0;
  Bytes per_sequence;
  /// The part of `per_token` that is an indexer's keys.
  Bytes index_per_token;

  /// For `sequences` of about equal length, with `tokens` in all.
  [[nodiscard]] Bytes of(double tokens, double sequences) const {
    return per_token * tokens + per_window_token * std::min(tokens, sequences * window) +
           per_sequence * sequences;
  }
  void add(const CacheUse& other, double times);
};

/// A kernel in which each query attends to entries of the KV cache.
struct AttentionPass {
  AttentionHeads decode;
  AttentionHeads prefill;
  /// The most entries that one query attends to.
  double reach = std::numeric_limits<int>::max();
  double tokens_per_entry = 1;
  /// Whether each query selects entries of its own, so that drafts do not share their reads.
  bool selects = false;
  /// The share of the entries that this GPU holds and decodes over.
  double held = 1;
};

/// A state of fixed size that each token updates.
struct Recurrence {
  Bytes state;
  Flops per_token;
};

/// What one GPU holds of a layer kind, and so the kernels that it runs. Under tensor parallelism
/// each ends in an all-reduce of the hidden state.
struct LayerShard {
  /// With no tokens yet.
  std::vector<Gemm> matrices;
  std::optional<ExpertLayer> experts;
  std::vector<AttentionPass> attention;
  std::optional<Recurrence> recurrence;
  CacheUse cache;
  /// Groups of small kernels that plain attention lacks, such as those around a latent projection.
  double side_kernels = 0;
  /// For each token, a further all-reduce for a norm that spans GPUs.
  Bytes norm_reduction;

  /// Ignores a matrix without rows or columns.
  void add_matrix(double outputs, double inputs, DataType type);
  void add_recurrence(Bytes state, Flops per_token);
  /// Decode context parallelism: each of `ranks` GPUs holds every so-many-th token, and attends to
  /// those with the heads of them all.
  void split_context(int ranks);
  /// Whether it mixes tokens, as attention does and an MLP does not.
  [[nodiscard]] bool is_mixer() const { return recurrence || !attention.empty(); }
  [[nodiscard]] bool is_dense_mlp() const { return !is_mixer() && !experts; }
  [[nodiscard]] double dense_parameters() const;
  /// Of one routed expert's slice; zero without experts.
  [[nodiscard]] double expert_parameters() const;
  /// Of the rank that holds the most experts.
  [[nodiscard]] double parameters() const;
  [[nodiscard]] Bytes weight_size() const;
};

/// One residual block of a model, such as attention or an MLP, with its dimensions.
struct LayerKind {
  /// As results name it.
  std::string name;
  std::function<LayerShard(const Sharding&)> shard;
  /// Tensor parallelism must divide `heads`. It divides `kv_heads`, or replicates them evenly.
  int heads = 0;
  int kv_heads = 1;
  /// Fields for `inspect`.
  Value facts = Value::table();

  [[nodiscard]] bool splits(int tp) const {
    return heads % tp == 0 && (kv_heads % tp == 0 || tp % kv_heads == 0);
  }
};

/// The work of one step on one attention rank, in sums that cost nothing to keep up.
struct Batch {
  /// Sequences that produce their next token, and the tokens they attend to in all.
  double decodes = 0;
  double context = 0;
  /// Prompt tokens, their query-key pairs, and the prompts that they complete.
  double prefill = 0;
  double pairs = 0;
  double prompts = 0;
  /// Tokens of those prompts that earlier steps computed or that were cached.
  double earlier = 0;
  /// For each decoding sequence: one, and its drafts.
  double queries = 1;

  [[nodiscard]] double tokens() const { return decodes * queries + prefill; }
  [[nodiscard]] double sequences() const { return decodes + prompts; }
  [[nodiscard]] double sampled() const { return decodes * queries + prompts; }
};

/// The time of the kernels that look back along a sequence, for a batch's decodes or its prefill.
Duration decode_attention_time(const KernelModel& kernels, const LayerShard& layer,
                               const Batch& batch);
Duration prefill_attention_time(const KernelModel& kernels, const LayerShard& layer,
                                const Batch& batch);

}  // namespace fabricast
