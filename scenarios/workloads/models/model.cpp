#include "scenarios/workloads/models/model.hpp"

namespace fabricast {

std::vector<double> Model::kind_counts(int first, int count) const {
  std::vector<double> counts(kinds.size());
  for (int layer = first; layer < first + count; ++layer) {
    for (const int kind : {layers[layer].mixer, layers[layer].feed_forward}) {
      ++counts[kind];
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
  const auto unless = [&](bool left) { return left ? DataType::bf16 : type; };
  return {.attention = unless(unquantised.attention),
          .mlp = unless(unquantised.mlp),
          .shared_experts = unless(unquantised.shared_experts),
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
  ParameterCounts sum{.total = output_head * (model.tied_embeddings ? 1 : 2),
                      .active = output_head};
  const std::vector<double> counts = model.kind_counts(0, model.depth());
  for (std::size_t kind = 0; const LayerShard& shard : model.shards()) {
    const double chosen = shard.experts ? shard.experts->experts_per_token : 0;
    sum.total += counts[kind] * shard.parameters();
    sum.active += counts[kind++] * (shard.dense_parameters() + chosen * shard.expert_parameters());
  }
  return sum;
}

Value describe(const Model& model) {
  const ParameterCounts parameters = count_parameters(model);
  const bool has_experts = model.experts() > 0;
  Value fields =
      Value::table({{"parameters", parameters.total},
                    {"active_parameters", parameters.active},
                    {"weights", data_type_names(model.weights)},
                    {"only_experts_quantised", has_experts && model.unquantised.attention},
                    {"only_mlps_quantised", !has_experts && model.unquantised.attention},
                    {"layers", model.depth()},
                    {"hidden", model.hidden}});
  for (const char* key : {"attention", "heads", "kv_heads", "head_dim", "sliding_window",
                          "sliding_layers", "dense_layers", "experts", "experts_per_token"}) {
    fields.append(key, {});
  }
  const std::vector<double> counts = model.kind_counts(0, model.depth());
  double sliding = 0;
  double dense = 0;
  for (std::size_t kind = 0; const LayerShard& shard : model.shards()) {
    for (const auto& [key, fact] : model.kinds[kind]->facts.entries()) {
      fields.set(key, fact);
    }
    sliding += shard.cache.window > 0 ? counts[kind] : 0;
    dense += !shard.experts && model.kinds[kind]->heads == 0 ? counts[kind] : 0;
    ++kind;
  }
  fields.set("sliding_layers", sliding > 0 ? Value(sliding) : Value());
  fields.set("dense_layers", dense);
  fields.set("vocab", model.vocab);
  return fields;
}

}  // namespace fabricast
