#include "scenarios/workloads/models/model.hpp"

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "scenarios/workloads/models/model_config.hpp"

namespace fabricast {
namespace {

double attention_parameters(const Model& model) {
  const double hidden = model.hidden;
  const double heads = model.heads;
  if (!model.latent) {
    return 2 * hidden * model.head_dim * (heads + model.kv_heads);
  }
  const LatentAttention& latent = *model.latent;
  const double query_width = heads * (latent.nope_dim + latent.rope_dim);
  const double queries =
      latent.q_rank > 0 ? latent.q_rank * (hidden + query_width) : hidden * query_width;
  const double compression = hidden * (latent.kv_rank + latent.rope_dim);
  const double expansion = heads * latent.kv_rank * (latent.nope_dim + latent.value_dim);
  return queries + compression + expansion + heads * latent.value_dim * hidden;
}

Model catalog_entry(const Value& entry) {
  const auto count = [](const Value& table, std::string_view key) {
    return static_cast<int>(table.at(key).as_number());
  };
  const Value& attention = entry.at("attention");
  Model model{.id = entry.at("id").as_text(),
              .source = entry.at("source").as_text(),
              .layers = count(entry, "layers"),
              .hidden = count(entry, "hidden"),
              .heads = count(attention, "heads"),
              .kv_heads = count(attention, "kv_heads"),
              .head_dim = count(attention, "head_dim"),
              .intermediate = count(entry, "intermediate"),
              .vocab = count(entry, "vocab"),
              .dense_layers = count(entry, "layers")};
  if (const Value* experts = entry.find("experts")) {
    model.dense_layers = count(*experts, "dense_layers");
    model.experts = count(*experts, "count");
    model.experts_per_token = count(*experts, "per_token");
    model.expert_intermediate = count(*experts, "intermediate");
    model.shared_intermediate = count(*experts, "shared") * model.expert_intermediate;
  }
  if (const Value* sliding = entry.find("sliding")) {
    model.sliding_window = count(*sliding, "window");
    model.sliding_layers = count(*sliding, "layers");
  }
  if (const Value* latent = entry.find("latent")) {
    model.latent = LatentAttention{.q_rank = count(*latent, "q_rank"),
                                   .kv_rank = count(*latent, "kv_rank"),
                                   .nope_dim = count(*latent, "nope_dim"),
                                   .rope_dim = count(*latent, "rope_dim"),
                                   .value_dim = count(*latent, "value_dim")};
  }
  if (const Value* weights = entry.find("weights")) {
    model.weights = data_type_names.parse(weights->as_text(), weights->place());
  }
  if (const Value* only_experts = entry.find("only_experts_quantised")) {
    model.only_experts_quantised = only_experts->as_bool();
  }
  return model;
}

std::vector<Model> read_catalog() {
  const std::string file = "scenarios/workloads/models/catalog.toml";
  const Value catalog = parse_toml(embedded_text(file), file);
  const std::vector<Value>& entries = catalog.at("model").items();
  std::vector<Model> models;
  models.reserve(entries.size());
  for (const Value& entry : entries) {
    models.push_back(catalog_entry(entry));
  }
  return models;
}

}  // namespace

ParameterCounts count_parameters(const Model& model) {
  const double hidden = model.hidden;
  const double one_expert = 3 * hidden * model.expert_intermediate;
  const double output_head = hidden * model.vocab;
  ParameterCounts counts{.attention = attention_parameters(model),
                         .dense_mlp = 3 * hidden * model.intermediate,
                         .routed_experts = one_expert * model.experts,
                         .shared_experts = 3 * hidden * model.shared_intermediate,
                         .router = hidden * model.experts,
                         .embeddings = output_head * (model.tied_embeddings ? 1 : 2)};
  const double expert_layers = model.layers - model.dense_layers;
  const double always_used = model.layers * counts.attention +
                             model.dense_layers * counts.dense_mlp +
                             expert_layers * (counts.shared_experts + counts.router);
  counts.total = always_used + expert_layers * counts.routed_experts + counts.embeddings;
  counts.active = always_used + expert_layers * one_expert * model.experts_per_token + output_head;
  return counts;
}

std::vector<Model> catalog_models() {
  static const std::vector<Model> models = read_catalog();
  return models;
}

Model load_model(const std::string& name, const std::string& place, const std::string& written_in) {
  std::vector<std::string> ids;
  const std::string path = path_beside(written_in, name);
  for (const Model& model : catalog_models()) {
    // A downloaded repository's folder says more than the catalog does.
    if (same_name(trim(name), model.id) ||
        (same_name(trim(name), model.source) && !is_folder(path))) {
      return model;
    }
    ids.push_back(model.id);
  }
  if (is_folder(path)) {
    const std::string config = path + (path.ends_with('/') ? "" : "/") + "config.json";
    if (!is_file(config)) {
      throw InputError(place, fmt::format("the folder {} holds no config.json; give the model's "
                                          "own folder, or the file itself",
                                          in_quotes(path)));
    }
    return load_model_config(config);
  }
  if (is_file(path)) {
    return load_model_config(path);
  }
  if (name.ends_with(".json") || name.find('/') != std::string::npos) {
    throw InputError(place, fmt::format("there is no file or folder {}; give the path of a "
                                        "downloaded config.json, or an id from 'fabricast list "
                                        "models'",
                                        in_quotes(path)));
  }
  throw InputError(place, unknown_name("model", name, ids));
}

}  // namespace fabricast
