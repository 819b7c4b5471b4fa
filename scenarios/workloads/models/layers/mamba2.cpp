// Mamba-2, a state-space layer. Each head keeps an fp32 state in place of a KV cache. Tensor
// parallelism splits the heads, and replicates the groups once there are fewer than GPUs.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct Mamba2 {
  int hidden = 0;
  int heads = 0;
  int head_dim = 0;
  int groups = 0;
  int state_size = 0;
  int convolution = 0;

  LayerShard operator()(const Sharding& split) const {
    const double width = 1.0 * heads * head_dim / split.tp;
    const double convolved = width + 2 * std::max(1.0, groups / split.tp) * state_size;
    // The norm spans a group, so GPUs that share one add up their sums of squares.
    LayerShard shard{.norm_reduction = split.tp > groups ? fp32_size : Bytes()};
    shard.add_matrix(width + convolved + heads / split.tp, hidden, split.weights.attention);
    shard.add_matrix(hidden, width, split.weights.attention);
    shard.add_recurrence(fp32_size * width * state_size + bf16_size * (convolution - 1) * convolved,
                         flops(5 * width * state_size));
    return shard;
  }
};

std::vector<bool> mamba_layers(const ModelConfig& config, int layers) {
  if (const std::string letters = block_letters(config, layers); !letters.empty()) {
    return layers_lettered(letters, 'M');
  }
  if (const Value* kinds = config.find({"layer_types"})) {
    return layers_marked(*kinds, "mamba", layers);
  }
  const Value* attention = config.find({"attn_layer_indices"});
  if (attention == nullptr) {
    config.fail(
        "it has Mamba heads, but neither hybrid_override_pattern, layer_types nor "
        "attn_layer_indices says in which layers; Mamba beside attention in one block is not "
        "modelled");
  }
  std::vector<bool> chosen = layers_listed(attention, layers);
  chosen.flip();
  return chosen;
}

}  // namespace

void read_mamba2(const ModelConfig& config, Model& model) {
  const int heads = config.count_or({"mamba_num_heads", "mamba_n_heads"}, 0, most_heads);
  if (heads == 0) {
    return;
  }
  claim(model, &Layer::mixer, mamba_layers(config, model.depth()), [&] {
    const Mamba2 shape{
        .hidden = model.hidden,
        .heads = heads,
        .head_dim = config.required({"mamba_head_dim", "mamba_d_head"}, widest_head),
        .groups =
            config.count_or({"n_groups", "mamba_n_groups", "mamba_num_groups"}, 1, most_heads),
        .state_size =
            config.required({"ssm_state_size", "mamba_d_state", "mamba_state_dim"}, widest_head),
        .convolution = config.count_or({"conv_kernel", "mamba_d_conv"}, 4, widest_head)};
    return LayerKind{"mamba-2", shape, heads, shape.groups};
  });
}

}  // namespace fabricast
