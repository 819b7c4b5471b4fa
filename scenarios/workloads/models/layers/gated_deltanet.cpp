// Gated DeltaNet, a linear attention. Each value head keeps a state matrix in place of a KV cache.
// Tensor parallelism splits the heads.
#include <numeric>

#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

struct GatedDeltaNet {
  int hidden = 0;
  int key_heads = 0;
  int value_heads = 0;
  int key_dim = 0;
  int value_dim = 0;
  int convolution = 0;
  Bytes state_element;

  LayerShard operator()(const Sharding& split) const {
    const double values = 1.0 * value_heads * value_dim / split.tp;
    const double convolved = 2.0 * key_heads * key_dim / split.tp + values;
    LayerShard shard;
    shard.add_matrix(convolved + values + 2 * value_heads / split.tp, hidden,
                     split.weights.attention);
    shard.add_matrix(hidden, values, split.weights.attention);
    shard.add_recurrence(
        state_element * values * key_dim + bf16_size * (convolution - 1) * convolved,
        flops(7 * values * key_dim));
    return shard;
  }
};

std::vector<bool> linear_layers(const ModelConfig& config, int layers) {
  if (const Value* kinds = config.find({"layer_types"})) {
    return layers_marked(*kinds, "linear_attention", layers);
  }
  return all_but_every(config.required({"full_attention_interval"}, most_layers), layers);
}

}  // namespace

void read_gated_deltanet(const ModelConfig& config, Model& model) {
  if (config.find({"linear_num_value_heads"}) == nullptr) {
    return;
  }
  claim(model, &Layer::mixer, linear_layers(config, model.depth()), [&] {
    const GatedDeltaNet shape{
        .hidden = model.hidden,
        .key_heads = config.required({"linear_num_key_heads"}, most_heads),
        .value_heads = config.required({"linear_num_value_heads"}, most_heads),
        .key_dim = config.required({"linear_key_head_dim"}, widest_head),
        .value_dim = config.required({"linear_value_head_dim"}, widest_head),
        .convolution = config.count_or({"linear_conv_kernel_dim"}, 4, widest_head),
        .state_element = config.text_of({"mamba_ssm_dtype"}) == "float32" ? fp32_size : bf16_size};
    return LayerKind{"gated deltanet", shape, std::gcd(shape.key_heads, shape.value_heads)};
  });
}

}  // namespace fabricast
