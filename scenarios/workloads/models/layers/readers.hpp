#pragma once

#include <array>

#include "scenarios/workloads/models/config_keys.hpp"
#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

// Each recognises a layer kind by a config's keys, and claims the blocks that have it.
void read_single_blocks(const ModelConfig& config, Model& model);
void read_mamba2(const ModelConfig& config, Model& model);
void read_gated_deltanet(const ModelConfig& config, Model& model);
void read_kda(const ModelConfig& config, Model& model);
void read_compressed_attention(const ModelConfig& config, Model& model);
void read_latent_attention(const ModelConfig& config, Model& model);
void read_attention(const ModelConfig& config, Model& model);
void read_experts(const ModelConfig& config, Model& model);
void read_mlp(const ModelConfig& config, Model& model);

/// A block goes to the first reader that claims it, so the plainest kinds come last.
inline constexpr std::array layer_readers{
    read_single_blocks,    read_mamba2,    read_gated_deltanet, read_kda, read_compressed_attention,
    read_latent_attention, read_attention, read_experts,        read_mlp};

/// Gives a kind to the `block` of each `chosen` layer, or of all if that is empty, where it is
/// still open. Calls `make_kind` only if there is such a layer, since it may need keys of its own.
void claim(Model& model, int Layer::* block, const std::vector<bool>& chosen,
           const std::function<LayerKind()>& make_kind);

/// One letter for each layer, if the layers have a single block each; else empty. Zero `layers`
/// takes any number.
std::string block_letters(const ModelConfig& config, int layers);
std::vector<bool> layers_lettered(const std::string& letters, char letter);

/// A latent vector in the KV cache of a sparse kernel, which keeps scales and the rotary part wide.
Bytes latent_entry_size(DataType kv, double width);

bool has_gated_mlps(const ModelConfig& config);
/// A dense MLP's matrices, which shared experts also have.
void add_mlp(LayerShard& shard, double hidden, double width, bool gated, DataType type);

}  // namespace fabricast
