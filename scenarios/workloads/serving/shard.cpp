#include "scenarios/workloads/serving/shard.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {
namespace {

void add_matrix(Shard& shard, double outputs, double inputs, DataType type, double layers = 1) {
  if (outputs > 0 && inputs > 0 && layers > 0) {
    shard.matrices.push_back({{.outputs = outputs, .inputs = inputs, .type = type}, layers});
  }
}

void add_attention(Shard& shard, const ServingSetup& setup, DataType type) {
  const Model& model = setup.model;
  const double ranks = setup.head_ranks();
  const double heads = model.heads / ranks;
  if (!model.latent) {
    const double kv_heads = std::max(1.0, model.kv_heads / ranks);
    const double head_dim = model.head_dim;
    add_matrix(shard, (heads + 2 * kv_heads) * head_dim, model.hidden, type);
    add_matrix(shard, model.hidden, heads * head_dim, type);
    shard.decode_heads = {heads, kv_heads, head_dim, setup.kv};
    shard.prefill_heads = shard.decode_heads;
    return;
  }
  // Every GPU compresses queries and keys in full, and caches the whole latent vector.
  const LatentAttention& latent = *model.latent;
  const double cached = latent.kv_rank + latent.rope_dim;
  const double key_dim = latent.nope_dim + latent.rope_dim;
  add_matrix(shard, latent.q_rank + cached, model.hidden, type);
  add_matrix(shard, heads * key_dim, latent.q_rank > 0 ? latent.q_rank : model.hidden, type);
  add_matrix(shard, heads * (latent.nope_dim + latent.value_dim), latent.kv_rank, type);
  add_matrix(shard, model.hidden, heads * latent.value_dim, type);
  shard.decode_heads = {heads, 1, cached, setup.kv, true};
  shard.prefill_heads = {heads, heads, (key_dim + latent.value_dim) / 2, setup.kv};
}

Bytes size_of(const Gemm& shape) { return element_size(shape.type) * shape.outputs * shape.inputs; }

}  // namespace

Shard shard_of(const ServingSetup& setup) {
  const Model& model = setup.model;
  const double ranks = setup.head_ranks();
  const DataType type = model.only_experts_quantised ? DataType::bf16 : setup.weights;
  Shard shard;
  shard.expert_layers = 1 - static_cast<double>(model.dense_layers) / model.layers;
  shard.sliding_layers = static_cast<double>(model.sliding_layers) / model.layers;
  add_attention(shard, setup, model.only_mlps_quantised ? DataType::bf16 : type);
  const auto add_gated_mlp = [&](int intermediate, double layers) {
    add_matrix(shard, 2 * intermediate / ranks, model.hidden, type, layers);
    add_matrix(shard, model.hidden, intermediate / ranks, type, layers);
  };
  add_gated_mlp(model.intermediate, 1 - shard.expert_layers);
  add_gated_mlp(model.shared_intermediate, shard.expert_layers);
  add_matrix(shard, model.experts, model.hidden, DataType::bf16, shard.expert_layers);
  shard.output_head = {.outputs = model.vocab / ranks, .inputs = static_cast<double>(model.hidden)};
  shard.experts = {.hidden = model.hidden,
                   .intermediate = model.expert_intermediate,
                   .experts = model.experts,
                   .experts_per_token = model.experts_per_token,
                   .tp = setup.tp / setup.ep,
                   .ep = setup.ep,
                   .type = setup.weights};
  return shard;
}

Bytes weight_size(const ServingSetup& setup, const Shard& shard, int stage) {
  const ExpertLayer& experts = shard.experts;
  const double held = std::ceil(static_cast<double>(experts.experts) / experts.ep);
  Bytes layer = element_size(experts.type) * 3 * experts.hidden * experts.intermediate /
                experts.tp * held * shard.expert_layers;
  for (const Shard::Matrix& matrix : shard.matrices) {
    layer += size_of(matrix.shape) * matrix.layers;
  }
  const bool embeds = stage == 0;
  const bool has_head = stage == setup.pp - 1 && !(embeds && setup.model.tied_embeddings);
  return layer * setup.layers_of(stage) +
         size_of(shard.output_head) * ((embeds ? 1 : 0) + (has_head ? 1 : 0));
}

Bytes kv_size(const Shard& shard) {
  const AttentionHeads& heads = shard.decode_heads;
  return element_size(heads.kv) * heads.kv_heads * heads.head_dim * (heads.latent ? 1 : 2);
}

}  // namespace fabricast
