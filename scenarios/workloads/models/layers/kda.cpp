// Kimi Delta Attention (KDA), a linear attention with a gate for each channel. Each head keeps an
// fp32 state matrix in place of a KV cache. Tensor parallelism splits the heads.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct Kda {
  int hidden = 0;
  int heads = 0;
  int head_dim = 0;
  int convolution = 0;
  /// Otherwise the output gate passes through `head_dim` numbers, as the decay gate always does.
  bool full_rank_gate = false;

  LayerShard operator()(const Sharding& split) const {
    const double width = 1.0 * heads * head_dim / split.tp;
    const double narrow_gates = full_rank_gate ? 1 : 2;
    const DataType type = split.weights.attention;
    LayerShard shard;
    shard.add_matrix((5 - narrow_gates) * width + narrow_gates * head_dim + heads / split.tp,
                     hidden, type);
    shard.add_matrix(narrow_gates * width, head_dim, type);
    shard.add_matrix(hidden, width, type);
    shard.add_recurrence(fp32_size * width * head_dim + bf16_size * (convolution - 1) * 3 * width,
                         flops(7 * width * head_dim));
    return shard;
  }
};

}  // namespace

void read_kda(const ModelConfig& config, Model& model) {
  const Value* table = config.find({"linear_attn_config"});
  if (table == nullptr) {
    return;
  }
  const ModelConfig own(*table);
  // The list counts from one.
  std::vector<bool> chosen = layers_listed(&table->at("kda_layers"), model.depth() + 1);
  chosen.erase(chosen.begin());
  claim(model, &Layer::mixer, chosen, [&] {
    const Kda shape{.hidden = model.hidden,
                    .heads = own.required({"num_heads"}, most_heads),
                    .head_dim = own.required({"head_dim"}, widest_head),
                    .convolution = own.count_or({"short_conv_kernel_size"}, 4, widest_head),
                    .full_rank_gate = own.flag_or("use_full_rank_gate", false)};
    return LayerKind{"kda", shape, shape.heads};
  });
}

}  // namespace fabricast
