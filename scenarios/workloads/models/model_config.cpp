#include "scenarios/workloads/models/model_config.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/pasted_json.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/models/family.hpp"
#include "scenarios/workloads/models/quantisation.hpp"

namespace fabricast {
namespace {

constexpr int most_layers = 2048;
constexpr int most_heads = 4096;
constexpr int widest_head = 8192;
constexpr int widest_layer = 1 << 20;
constexpr int most_experts = 1 << 16;
constexpr int most_shared_experts = 256;
constexpr int most_tokens = 1 << 30;
constexpr Bytes largest_config = mib(32);

/// One setting under the names that different families give it.
using Keys = std::initializer_list<std::string_view>;

/// Looks a key up in the language model's table, then around it, then in its family's defaults.
class Settings {
 public:
  Settings(const Value& config, const Value& decoder)
      : config_(config), decoder_(decoder), defaults_(family_defaults(config, decoder)) {}

  /// Null if the keys are absent or null.
  [[nodiscard]] const Value* find(Keys keys) const {
    for (const Value* table : {&decoder_, &config_, &defaults_}) {
      for (const std::string_view key : keys) {
        if (const Value* value = table->find(key);
            value != nullptr && !value->is(Value::Kind::null)) {
          return value;
        }
      }
    }
    return nullptr;
  }

  [[nodiscard]] int required(Keys keys, int highest) const {
    const Value* value = find(keys);
    return (value != nullptr ? *value : decoder_.at(*keys.begin())).as_count(1, highest);
  }

  /// Zero also gives the fallback.
  [[nodiscard]] int count_or(Keys keys, int fallback, int highest) const {
    const Value* value = find(keys);
    const int count = value != nullptr ? value->as_count(0, highest) : 0;
    return count > 0 ? count : fallback;
  }

  [[nodiscard]] bool flag_or(std::string_view key, bool fallback) const {
    const Value* value = find({key});
    return value != nullptr ? value->as_bool() : fallback;
  }

  [[noreturn]] void fail(const std::string& message) const { decoder_.fail(message); }

 private:
  const Value& config_;
  const Value& decoder_;
  const Value& defaults_;
};

/// How many of the first `layers` entries of a list with one word for each layer are `word`.
int layers_marked(const Value& list, std::string_view word, int layers) {
  const std::vector<Value>& items = list.items();
  if (std::ssize(items) < layers) {
    list.fail(fmt::format("{} entries for {} layers; give one for each", items.size(), layers));
  }
  return static_cast<int>(std::count_if(items.begin(), items.begin() + layers,
                                        [&](const Value& item) { return item.as_text() == word; }));
}

/// For each layer, whether a list of layer numbers has it.
std::vector<bool> layers_listed(const Value* list, int layers) {
  std::vector<bool> listed(most_layers + 1);
  if (list != nullptr) {
    for (const Value& item : list->items()) {
      listed[item.as_count(0, most_layers)] = true;
    }
  }
  listed.resize(layers);
  return listed;
}

void read_attention(const Settings& settings, Model& model) {
  model.heads = settings.required({"num_attention_heads"}, most_heads);
  model.kv_heads = settings.count_or({"num_key_value_heads"}, model.heads, most_heads);
  if (model.heads % model.kv_heads != 0) {
    settings.fail(fmt::format("num_key_value_heads ({}) must divide num_attention_heads ({})",
                              model.kv_heads, model.heads));
  }
  if (settings.find({"kv_lora_rank"}) != nullptr) {
    model.latent = LatentAttention{.q_rank = settings.count_or({"q_lora_rank"}, 0, widest_layer),
                                   .kv_rank = settings.required({"kv_lora_rank"}, widest_layer),
                                   .nope_dim = settings.required({"qk_nope_head_dim"}, widest_head),
                                   .rope_dim = settings.required({"qk_rope_head_dim"}, widest_head),
                                   .value_dim = settings.required({"v_head_dim"}, widest_head)};
    model.head_dim = model.latent->nope_dim + model.latent->rope_dim;
    return;
  }
  model.head_dim = settings.count_or({"head_dim"}, 0, widest_head);
  if (model.head_dim == 0) {
    if (model.hidden % model.heads != 0) {
      settings.fail(fmt::format("{} heads do not divide hidden_size ({}); add head_dim",
                                model.heads, model.hidden));
    }
    model.head_dim = model.hidden / model.heads;
  }
}

int count_sliding_layers(const Settings& settings, int layers) {
  if (const Value* kinds = settings.find({"layer_types"})) {
    return layers - layers_marked(*kinds, "full_attention", layers);
  }
  if (const int period = settings.count_or({"sliding_window_pattern"}, 0, most_layers);
      period > 0) {
    return layers - layers / period;
  }
  // Qwen's max_window_layers counts the first layers, which have no window.
  return std::max(0, layers - settings.count_or({"max_window_layers"}, 0, most_layers));
}

void read_window(const Settings& settings, Model& model) {
  if (!settings.flag_or("use_sliding_window", true)) {
    return;
  }
  const int window = settings.count_or({"sliding_window", "attention_chunk_size"}, 0, most_tokens);
  if (window > 0 &&
      window < settings.count_or({"max_position_embeddings"}, most_tokens, most_tokens)) {
    model.sliding_layers = count_sliding_layers(settings, model.layers);
    model.sliding_window = model.sliding_layers > 0 ? window : 0;
  }
}

int count_dense_layers(const Settings& settings, int layers) {
  if (const Value* kinds = settings.find({"mlp_layer_types"})) {
    return layers_marked(*kinds, "dense", layers);
  }
  if (const Value* with_experts = settings.find({"moe_layers"})) {
    const std::vector<bool> listed = layers_listed(with_experts, layers);
    return static_cast<int>(std::count(listed.begin(), listed.end(), false));
  }
  // DeepSeek's period starts with an expert layer; Qwen's and Llama's end with one.
  const int first = settings.count_or({"first_k_dense_replace"}, 0, most_layers);
  const int starting = settings.count_or({"moe_layer_freq"}, 1, most_layers);
  const int ending =
      settings.count_or({"decoder_sparse_step", "interleave_moe_layer_step"}, 1, most_layers);
  const std::vector<bool> forced = layers_listed(settings.find({"mlp_only_layers"}), layers);
  int dense = 0;
  for (int layer = 0; layer < layers; ++layer) {
    if (layer < first || layer % starting != 0 || (layer + 1) % ending != 0 || forced[layer]) {
      ++dense;
    }
  }
  return dense;
}

void read_feed_forward(const Settings& settings, Model& model) {
  model.intermediate =
      settings.required({"intermediate_size", "moe_intermediate_size"}, widest_layer);
  const Keys expert_counts{"num_experts", "num_local_experts", "n_routed_experts"};
  model.experts = settings.count_or(expert_counts, 0, most_experts);
  if (settings.find(expert_counts) == nullptr &&
      settings.find({"moe_intermediate_size"}) != nullptr) {
    settings.fail(
        "moe_intermediate_size says that there are experts, but not how many; add num_experts and "
        "num_experts_per_tok");
  }
  if (model.experts == 0) {
    model.dense_layers = model.layers;
    if (!settings.flag_or("gated_mlp", true)) {
      // The gated MLP with the same weights and work.
      model.intermediate = (2 * model.intermediate + 1) / 3;
    }
    return;
  }
  model.experts_per_token =
      settings.required({"num_experts_per_tok", "experts_per_token"}, model.experts);
  model.expert_intermediate =
      settings.count_or({"moe_intermediate_size"}, model.intermediate, widest_layer);
  model.intermediate =
      settings.count_or({"intermediate_size_mlp"}, model.intermediate, widest_layer);
  const int shared =
      settings.count_or({"n_shared_experts", "num_shared_experts"}, 0, most_shared_experts);
  model.shared_intermediate =
      settings.count_or({"shared_expert_intermediate_size", "shared_intermediate_size"},
                        shared * model.expert_intermediate, widest_layer);
  model.dense_layers = count_dense_layers(settings, model.layers);
}

void read_weight_type(const Settings& settings, const std::string& path, Model& model) {
  // NVIDIA's Model Optimizer describes its checkpoints in a file of their own.
  const std::string beside = path_beside(path, "hf_quant_config.json");
  if (const Value* table = settings.find({"quantization_config", "compression_config"})) {
    apply_quantisation(*table, model);
  } else if (file_stem(path) == "config" && is_file(beside)) {
    const Value document = parse_pasted_json(read_text_file(beside, largest_config), beside);
    apply_quantisation(document.at("quantization"), model);
  }
}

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

Model read_model_config(std::string_view text, const std::string& path) {
  const Value config = parse_pasted_json(text, path);
  const Value* nested = nested_decoder(config);
  const Settings settings(config, nested != nullptr ? *nested : config);
  Model model{.id = name_of(path),
              .source = path,
              .layers = settings.required({"num_hidden_layers"}, most_layers),
              .hidden = settings.required({"hidden_size"}, widest_layer),
              .vocab = settings.required({"vocab_size"}, most_tokens),
              .tied_embeddings = settings.flag_or("tie_word_embeddings", false)};
  read_attention(settings, model);
  read_window(settings, model);
  read_feed_forward(settings, model);
  read_weight_type(settings, path, model);
  return model;
}

Model load_model_config(const std::string& path) {
  return read_model_config(read_text_file(path, largest_config), path);
}

}  // namespace fabricast
