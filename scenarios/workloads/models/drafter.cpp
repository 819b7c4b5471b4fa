#include "scenarios/workloads/models/drafter.hpp"

#include "scenarios/workloads/models/model_config.hpp"

namespace fabricast {
namespace {

/// A model of one layer, whose mixer also has a replicated matrix from `inputs` hidden states.
Model one_layer(Model model, const Layer& layer, double inputs, bool doubles_attention_input) {
  LayerKind mixer = *model.kinds[layer.mixer];
  mixer.shard = [=, shard = mixer.shard, hidden = model.hidden](const Sharding& split) {
    LayerShard own = shard(split);
    own.matrices.front().inputs *= doubles_attention_input ? 2 : 1;
    own.add_matrix(hidden, inputs * hidden, DataType::bf16);
    return own;
  };
  model.kinds = {std::make_shared<const LayerKind>(std::move(mixer)),
                 model.kinds[layer.feed_forward]};
  model.layers = {{0, 1}};
  model.extra_embeddings = 0;
  return model;
}

}  // namespace

Model mtp_drafter(const Model& target) {
  // The last blocks of each sort, except that drafters attend and keep no recurrent state.
  const std::vector<LayerShard> shards = target.shards();
  Layer last;
  for (const Layer& layer : target.layers) {
    if (layer.mixer >= 0 && (last.mixer < 0 || !shards[layer.mixer].recurrence)) {
      last.mixer = layer.mixer;
    }
    last.feed_forward = layer.feed_forward >= 0 ? layer.feed_forward : last.feed_forward;
  }
  if (last.mixer < 0 || last.feed_forward < 0) {
    throw InputError("serving.speculation", target.id + " has no whole layer for MTP to copy");
  }
  return one_layer(target, last, 2, false);
}

Model eagle_drafter(const Model& target, const std::optional<Model>& checkpoint) {
  constexpr int usual_vocabulary = 32000;
  const Value usual =
      Value::table({{"num_hidden_layers", 1},
                    {"hidden_size", target.hidden},
                    {"vocab_size", usual_vocabulary},
                    {"num_attention_heads", 64},
                    {"num_key_value_heads", 8},
                    {"head_dim", 128},
                    {"intermediate_size", std::min(3 * target.hidden, widest_layer)}});
  Model model = checkpoint ? *checkpoint : read_model(ModelConfig(usual));
  if (model.layers.front().mixer < 0 || model.layers.front().feed_forward < 0) {
    throw InputError("serving.draft_model",
                     model.id + " is no EAGLE checkpoint, which has one whole layer");
  }
  // It embeds with the target's table.
  model.tied_embeddings = true;
  return one_layer(model, model.layers.front(), 3, true);
}

}  // namespace fabricast
