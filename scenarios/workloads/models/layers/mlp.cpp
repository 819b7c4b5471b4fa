// A dense MLP. Tensor parallelism splits its inner width.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {
namespace {

LayerKind mlp_kind(const ModelConfig& config, int hidden, double widening) {
  const double width = widening * config.required({"intermediate_size_mlp", "intermediate_size",
                                                   "moe_intermediate_size"},
                                                  widest_layer);
  const bool gated = has_gated_mlps(config);
  return {widening > 1 ? "wide mlp" : "mlp", [=](const Sharding& split) {
            LayerShard shard;
            add_mlp(shard, hidden, width / split.mlp_tp, gated, split.weights.mlp);
            return shard;
          }};
}

}  // namespace

bool has_gated_mlps(const ModelConfig& config) {
  return config.flag_or("gated_mlp", config.text_of({"mlp_hidden_act", "hidden_act"}) != "relu2");
}

void add_mlp(LayerShard& shard, double hidden, double width, bool gated, DataType type) {
  shard.add_matrix((gated ? 2 : 1) * width, hidden, type);
  shard.add_matrix(hidden, width, type);
}

void read_mlp(const ModelConfig& config, Model& model) {
  // Gemma spends on the MLP what a layer saves by sharing a KV cache.
  if (config.flag_or("use_double_wide_mlp", false)) {
    const int first = model.depth() - config.count_or({"num_kv_shared_layers"}, 0, model.depth());
    claim(model, &Layer::feed_forward, layers_from(first, model.depth()),
          [&] { return mlp_kind(config, model.hidden, 2); });
  }
  claim(model, &Layer::feed_forward, {}, [&] { return mlp_kind(config, model.hidden, 1); });
}

}  // namespace fabricast
