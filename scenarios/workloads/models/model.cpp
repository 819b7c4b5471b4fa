#include "scenarios/workloads/models/model.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {

std::vector<double> Model::kind_counts(int first, int count) const {
  std::vector<double> counts(kinds.size());
  for (int layer = first; layer < first + count; ++layer) {
    for (const int kind : {layers[layer].mixer, layers[layer].feed_forward}) {
      if (kind != Layer::absent) {
        ++counts[kind];
      }
    }
  }
  return counts;
}

std::vector<LayerShard> Model::shards(const Sharding& sharding) const {
  std::vector<LayerShard> all;
  all.reserve(kinds.size());
  for (const auto& kind : kinds) {
    all.push_back(kind->shard(sharding));
  }
  return all;
}

WeightTypes Model::weight_types(DataType type) const {
  // Published 4-bit floating-point checkpoints of expert models leave attention in bf16.
  const bool fp4_experts =
      type != weights && (type == DataType::nvfp4 || type == DataType::mxfp4) && experts() > 0;
  const auto part = [&](DataType own) {
    return own != weights && element_size(own) > element_size(type) ? own : type;
  };
  return {.attention = fp4_experts ? DataType::bf16 : part(stored.attention),
          .mlp = part(stored.mlp),
          .shared_experts = part(stored.shared_experts),
          .routed_experts = type};
}

int Model::experts() const {
  int most = 0;
  for (const LayerShard& shard : shards()) {
    most = std::max(most, shard.experts ? shard.experts->experts : 0);
  }
  return most;
}

bool Model::splits(int tp) const {
  return std::ranges::all_of(kinds, [&](const auto& kind) { return kind->splits(tp); });
}

ParameterCounts count_parameters(const Model& model) {
  const double output_head = 1.0 * model.hidden * model.vocab;
  ParameterCounts sum{
      .total = output_head * (model.tied_embeddings ? 1 : 2) + model.extra_embeddings,
      .active = output_head};
  const std::vector<double> counts = model.kind_counts(0, model.depth());
  for (std::size_t kind = 0; const LayerShard& shard : model.shards()) {
    const double chosen = shard.experts ? shard.experts->experts_per_token : 0;
    sum.total += counts[kind] * shard.parameters();
    sum.active += counts[kind++] * (shard.dense_parameters() + chosen * shard.expert_parameters());
  }
  return sum;
}

bool keeps_blocks_whole(const Model& model, const Sharding& sharding) {
  const auto cuts = [&](DataType type, double whole, double slice) {
    return type == model.weights && slice < whole &&
           std::fmod(slice, model.quantisation_block) != 0;
  };
  return model.quantisation_block == 1 || std::ranges::none_of(model.kinds, [&](const auto& kind) {
           const LayerShard whole = kind->shard({});
           const LayerShard part = kind->shard(sharding);
           const bool keeps_matrices = std::ranges::equal(
               whole.matrices, part.matrices, [&](const Gemm& all, const Gemm& own) {
                 return !cuts(own.type, all.inputs, own.inputs);
               });
           const std::optional<ExpertLayer>& experts = part.experts;
           return !keeps_matrices || (experts && cuts(experts->type, experts->intermediate,
                                                      1.0 * experts->intermediate / experts->tp));
         });
}

Value describe(const Model& model) {
  const ParameterCounts parameters = count_parameters(model);
  const bool has_experts = model.experts() > 0;
  const bool wide_attention = model.stored.attention != model.weights;
  Value fields = Value::table({{"parameters", parameters.total},
                               {"active_parameters", parameters.active},
                               {"weights", data_type_names(model.weights)},
                               {"only_experts_quantised", has_experts && wide_attention},
                               {"only_mlps_quantised", !has_experts && wide_attention},
                               {"layers", model.depth()},
                               {"hidden", model.hidden}});
  for (const char* key : {"attention", "heads", "kv_heads", "head_dim", "sliding_window",
                          "sliding_layers", "dense_layers", "experts", "experts_per_token"}) {
    fields.append(key, {});
  }
  const std::vector<double> counts = model.kind_counts(0, model.depth());
  CacheUse cache;
  double sliding = 0;
  double dense = 0;
  std::vector<std::string> kinds;
  for (std::size_t kind = 0; const LayerShard& shard : model.shards()) {
    for (const auto& [key, fact] : model.kinds[kind]->facts.entries()) {
      fields.set(key, fact);
    }
    cache.add(shard.cache, counts[kind]);
    sliding += shard.cache.window > 0 ? counts[kind] : 0;
    dense += shard.is_dense_mlp() ? counts[kind] : 0;
    kinds.push_back(fmt::format("{} x {}", counts[kind], model.kinds[kind]->name));
    ++kind;
  }
  fields.set("sliding_layers", sliding > 0 ? Value(sliding) : Value());
  fields.set("dense_layers", dense);
  fields.set("vocab", model.vocab);
  fields.set("layer_kinds", join(kinds, "; "));
  fields.set("context_limit", model.context_limit > 0 ? Value(model.context_limit) : Value());
  fields.set("kv", data_type_names(model.kv));
  fields.set("kv_bytes_per_token", in_bytes(cache.per_token - cache.index_per_token));
  fields.set("indexer_bytes_per_token", in_bytes(cache.index_per_token));
  fields.set("state_bytes_per_sequence",
             in_bytes(cache.per_sequence + cache.per_window_token * cache.window));
  return fields;
}

}  // namespace fabricast
