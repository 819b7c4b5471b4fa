// A dense MLP. Tensor parallelism splits its inner width.
#include "scenarios/workloads/models/layers/readers.hpp"

namespace fabricast {

void add_mlp(LayerShard& shard, double hidden, double width, bool gated, DataType type) {
  shard.add_matrix((gated ? 2 : 1) * width, hidden, type);
  shard.add_matrix(hidden, width, type);
}

void read_mlp(const ModelConfig& config, Model& model) {
  claim(model, &Layer::feed_forward, {}, [&] {
    const int width = config.required(
        {"intermediate_size_mlp", "intermediate_size", "moe_intermediate_size"}, widest_layer);
    const bool gated = config.flag_or("gated_mlp", true);
    return LayerKind{"mlp", [=, hidden = model.hidden](const Sharding& split) {
                       LayerShard shard;
                       add_mlp(shard, hidden, width / split.tp, gated, split.weights.mlp);
                       return shard;
                     }};
  });
}

}  // namespace fabricast
