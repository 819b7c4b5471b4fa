#include "scenarios/workloads/models/model_config.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/models/family.hpp"
#include "scenarios/workloads/models/layers/readers.hpp"
#include "scenarios/workloads/models/quantisation.hpp"

namespace fabricast {
namespace {

constexpr Bytes largest_config = mib(32);

/// The file's own name, or for config.json its folder's.
std::string name_of(const std::string& path) {
  if (file_stem(path) != "config") {
    return file_stem(path);
  }
  return std::filesystem::absolute(path).lexically_normal().parent_path().filename().string();
}

/// The language model's table in a multimodal config; null in any other.
const Value* nested_decoder(const Value& config) {
  for (const std::string_view key : {"text_config", "llm_config", "language_config"}) {
    if (const Value* nested = config.find(key);
        nested != nullptr && nested->is(Value::Kind::table)) {
      return nested;
    }
  }
  return nullptr;
}

}  // namespace

bool is_model_config(std::string_view text) {
  const Keys keys{"\"model_type\"", "\"architectures\"", "\"num_hidden_layers\""};
  return std::any_of(keys.begin(), keys.end(), [&](std::string_view key) {
    return text.find(key) != std::string_view::npos;
  });
}

void claim(Model& model, int Layer::* block, const std::vector<bool>& chosen,
           const std::function<LayerKind()>& make_kind) {
  const int kind = static_cast<int>(model.kinds.size());
  bool used = false;
  for (int layer = 0; layer < model.depth(); ++layer) {
    if (model.layers[layer].*block == Layer::open && (chosen.empty() || chosen[layer])) {
      model.layers[layer].*block = kind;
      used = true;
    }
  }
  if (used) {
    model.kinds.push_back(std::make_shared<const LayerKind>(make_kind()));
  }
}

Model read_model(const ModelConfig& config) {
  const auto lettered = static_cast<int>(block_letters(config, 0).size());
  const int depth = lettered > 0 && lettered <= most_layers
                        ? config.count_or({"num_hidden_layers"}, lettered, most_layers)
                        : config.required({"num_hidden_layers"}, most_layers);
  Model model{.hidden = config.required({"hidden_size"}, widest_layer),
              .vocab = config.required({"vocab_size"}, longest_context),
              .tied_embeddings = config.flag_or("tie_word_embeddings", false),
              .extra_embeddings =
                  1.0 * depth * config.count_or({"hidden_size_per_layer_input"}, 0, widest_layer) *
                  config.count_or({"vocab_size_per_layer_input"}, 0, longest_context),
              .residual_streams = config.count_or({"hc_mult"}, 1, most_heads),
              .has_mtp = config.count_or({"num_nextn_predict_layers", "mtp_num_hidden_layers",
                                          "num_mtp_modules"},
                                         0, most_layers) > 0,
              .context_limit = config.count_or({"max_position_embeddings"}, 0, longest_context),
              .layers = std::vector<Layer>(depth)};
  model.vocab = config.count_or({"draft_vocab_size"}, model.vocab, longest_context);
  for (const auto read : layer_readers) {
    read(config, model);
  }
  if (const Value* table = config.find({"quantization_config", "compression_config"})) {
    apply_quantisation(*table, model);
  }
  if (config.text_of({"expert_dtype"}) == "fp4") {
    model.weights = model.stored.routed_experts = DataType::mxfp4;
    model.quantisation_block = 32;
  }
  return model;
}

Model read_model_config(std::string_view text, const std::string& path) {
  const Value config = parse_pasted_json(text, path);
  const Value* nested = nested_decoder(config);
  const Value& decoder = nested != nullptr ? *nested : config;
  const Family family(config, decoder);
  const ModelConfig keys(config, decoder, family.defaults());
  Model model;
  try {
    model = read_model(keys);
  } catch (const InputError& error) {
    family.refuse_if_unknown(keys, error.what());
    throw;
  }
  model.id = name_of(path);
  family.account_for_keys(keys, model);
  model.source = path;
  // NVIDIA's Model Optimizer describes its checkpoints in a file of their own.
  const std::string beside = path_beside(path, "hf_quant_config.json");
  if (model.weights == DataType::bf16 && file_stem(path) == "config" && is_file(beside)) {
    const Value document = parse_pasted_json(read_text_file(beside, largest_config), beside);
    apply_quantisation(document.at("quantization"), model);
  }
  return model;
}

Model load_model_config(const std::string& path) {
  return read_model_config(read_text_file(path, largest_config), path);
}

}  // namespace fabricast
