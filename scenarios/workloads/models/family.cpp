#include "scenarios/workloads/models/family.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

const Value& families() {
  const std::string file = "scenarios/workloads/models/families.toml";
  static const Value all = embedded_document(file);
  return all;
}

std::string architecture_of(const Value& config) {
  const Value* names = config.find("architectures");
  const bool named = names != nullptr && names->is(Value::Kind::list) && !names->items().empty();
  return named ? names->items().front().as_text() : "";
}

std::string type_of(const Value& config) {
  const Value* type = config.find("model_type");
  return type != nullptr && type->is(Value::Kind::text) ? type->as_text() : "";
}

/// One spelling for "qwen3_moe", "qwen3_moe_text" and "Qwen3MoeForCausalLM".
std::string family_key(std::string_view name) {
  std::string key = lower_case(name.substr(0, name.find("For")));
  std::erase_if(key, [](char c) { return c == '_' || c == '-'; });
  if (key.ends_with("text")) {
    key.resize(key.size() - std::string_view("text").size());
  }
  return key;
}

const Value* group_with(std::string_view list, const std::string& name) {
  const std::string key = family_key(name);
  for (const Value& group : families().at(list).items()) {
    const std::vector<Value>& types = group.at("types").items();
    if (std::any_of(types.begin(), types.end(),
                    [&](const Value& type) { return family_key(type.as_text()) == key; })) {
      return &group;
    }
  }
  return nullptr;
}

bool has_fragment(std::string_view key, std::string_view list) {
  return std::ranges::any_of(families().at(list).items(), [&](const Value& fragment) {
    return key.find(fragment.as_text()) != std::string_view::npos;
  });
}

/// The keys that nothing read, less those that are switched off or say nothing of the shape.
std::vector<std::string> leftover_keys(const ModelConfig& config) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : config.unread()) {
    const bool off = (value.is(Value::Kind::table) && value.entries().empty()) ||
                     value.is(Value::Kind::null) ||
                     (value.is(Value::Kind::list) && value.items().empty()) ||
                     (value.is(Value::Kind::boolean) && !value.as_bool()) ||
                     (value.is(Value::Kind::number) && value.as_number() == 0);
    if (!off && !has_fragment("^" + key + "$", "harmless")) {
      keys.push_back(key);
    }
  }
  return keys;
}

std::string keys_text(std::vector<std::string> keys) {
  constexpr std::size_t most_named = 20;
  const std::string more =
      keys.size() > most_named ? fmt::format(" and {} more", keys.size() - most_named) : "";
  keys.resize(std::min(keys.size(), most_named));
  std::ranges::transform(keys, keys.begin(), [](const std::string& key) { return in_quotes(key); });
  return fmt::format("the key{} {}{}", keys.size() > 1 ? "s" : "", join(keys, ", "), more);
}

}  // namespace

Family::Family(const Value& config, const Value& decoder) : config_(config) {
  std::vector<std::string> names;
  for (const std::string& name :
       {type_of(decoder), architecture_of(decoder), type_of(config), architecture_of(config)}) {
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) {
      names.push_back(name);
    }
  }
  if (names.empty()) {
    config.fail("the key 'model_type' is missing; give a Hugging Face model's config.json");
  }
  // An architecture may narrow its type down, as MiniMaxM2ForCausalLM does "minimax".
  if (names.size() > 1 && family_key(names[1]).starts_with(family_key(names[0])) &&
      group_with("family", names[0]) == nullptr && group_with("family", names[1]) != nullptr) {
    names.erase(names.begin());
  }
  called_ = in_quotes(join(names, ", "));
  known_ = group_with("family", names.front());
  for (const std::string& name : names) {
    if (const Value* refused = group_with("refused", name)) {
      refusal_ = refused->at("because").as_text();
    }
  }
  if (ModelConfig(config).flag_or("is_encoder_decoder", false)) {
    refusal_ = "it is an encoder-decoder";
  }
}

const Value& Family::defaults() const {
  static const Value none = Value::table();
  return known_ != nullptr ? *known_ : none;
}

void Family::refuse(const std::vector<std::string>& keys, const std::string& reason) const {
  config_.fail(fmt::format(
      "cannot model the {}architecture {}: {}{}; see 'fabricast list models' for those that can be",
      known_ == nullptr && refusal_.empty() ? "unknown " : "", called_,
      refusal_.empty() ? reason : refusal_,
      keys.empty() ? "" : ", and nothing accounts for " + keys_text(keys)));
}

void Family::refuse_if_unknown(const ModelConfig& config, const std::string& reason) const {
  if (known_ == nullptr || !refusal_.empty()) {
    // Reading stopped early, so of the keys left only those that tell of odd layers mean anything.
    std::vector<std::string> keys = leftover_keys(config);
    std::erase_if(keys, [](const std::string& key) {
      return !has_fragment(key, "odd_layers") && has_fragment(key, "usual");
    });
    refuse(keys, reason);
  }
}

void Family::account_for_keys(const ModelConfig& config, Model& model) const {
  const std::vector<std::string> keys = leftover_keys(config);
  const bool odd_keys =
      std::ranges::any_of(keys, [](auto& key) { return has_fragment(key, "odd_layers"); });
  const bool plain_mixers = std::ranges::all_of(model.shards(), [](const LayerShard& shard) {
    return !shard.recurrence && shard.attention.size() <= 1;
  });
  const bool plain =
      plain_mixers && model.experts() == 0 && config.find({"kv_lora_rank"}) == nullptr;
  if (!refusal_.empty() || (odd_keys && plain_mixers) ||
      (known_ == nullptr && plain && !keys.empty())) {
    refuse(keys, "its layers may be of a kind that is not modelled");
  }
  if (!keys.empty()) {
    model.warnings.add(
        fmt::format("{}: nothing accounts for {}, so any effect on the layers is left out",
                    model.id, keys_text(keys)));
  }
  if (const Value* expected = defaults().find("expects")) {
    for (const Value& key : expected->items()) {
      if (const std::string name = key.as_text(); config.find({name}) == nullptr) {
        model.warnings.add(
            fmt::format("{}: models of the type {} have the key {}, and this has none; without it "
                        "the size or the KV cache is probably wrong",
                        model.id, called_, in_quotes(name)));
      }
    }
  }
  if (known_ == nullptr) {
    model.warnings.add(
        fmt::format("{}: the architecture {} is unknown, and is read by its keys as {}; check that "
                    "it has {:.3g} billion parameters",
                    model.id, called_, describe(model).at("layer_kinds").as_text(),
                    count_parameters(model).total / 1e9));
  }
}

}  // namespace fabricast
