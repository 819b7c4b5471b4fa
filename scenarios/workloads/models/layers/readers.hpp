#pragma once

#include <array>

#include "scenarios/workloads/models/config_keys.hpp"
#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

// Each recognises a layer kind by a config's keys, and claims the blocks that have it.
void read_latent_attention(const ModelConfig& config, Model& model);
void read_attention(const ModelConfig& config, Model& model);
void read_experts(const ModelConfig& config, Model& model);
void read_mlp(const ModelConfig& config, Model& model);

/// A block goes to the first reader that claims it, so the plainest kinds come last.
inline constexpr std::array layer_readers{read_latent_attention, read_attention, read_experts,
                                          read_mlp};

/// Gives a kind to the `block` of each `chosen` layer, or of all if that is empty, where it is
/// still open. Calls `make_kind` only if there is such a layer, since it may need keys of its own.
void claim(Model& model, int Layer::* block, const std::vector<bool>& chosen,
           const std::function<LayerKind()>& make_kind);

/// A dense MLP's matrices, which shared experts also have.
void add_mlp(LayerShard& shard, double hidden, double width, bool gated, DataType type);

}  // namespace fabricast
