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

/// What gives away a layer that is not plain attention, whatever the family's name; else empty.
std::string foreign_layers(const Value& decoder) {
  for (const auto& [key, value] : decoder.entries()) {
    const bool foreign = key.starts_with("mamba_") || key.starts_with("ssm_") ||
                         key.starts_with("linear_attn") || key == "index_topk" ||
                         key == "hybrid_override_pattern";
    if (foreign && !value.is(Value::Kind::null)) {
      return fmt::format("the key {} describes layers other than plain attention", in_quotes(key));
    }
  }
  const Value* kinds = decoder.find("layer_types");
  if (kinds == nullptr || !kinds->is(Value::Kind::list)) {
    return "";
  }
  for (const Value& item : kinds->items()) {
    const std::string kind = item.as_text();
    if (kind != "full_attention" && kind != "sliding_attention" && kind != "chunked_attention") {
      return fmt::format("it has layers of the type {}", in_quotes(kind));
    }
  }
  return "";
}

std::string reason_to_refuse(const Value& config, const Value& decoder,
                             const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const Value* refused = group_with("refused", name)) {
      return refused->at("because").as_text();
    }
  }
  const Value* has_encoder = config.find("is_encoder_decoder");
  if (has_encoder != nullptr && !has_encoder->is(Value::Kind::null) && has_encoder->as_bool()) {
    return "it is an encoder-decoder";
  }
  return foreign_layers(decoder);
}

}  // namespace

const Value& family_defaults(const Value& config, const Value& decoder) {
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
  const std::string reason = reason_to_refuse(config, decoder, names);
  const Value* family = group_with("family", names.front());
  if (family != nullptr && reason.empty()) {
    return *family;
  }
  const std::string called = join(names, ", ");
  if (!reason.empty()) {
    config.fail(fmt::format(
        "cannot model the architecture {}: {}; only decoder-only transformers with full, "
        "sliding-window or latent attention can be modelled (see 'fabricast list models')",
        in_quotes(called), reason));
  }
  config.fail(fmt::format(
      "cannot model the unknown architecture {}; if its layers are those of a known family, set "
      "model_type to that family's, such as 'llama', 'qwen3_moe' or 'deepseek_v3'",
      in_quotes(called)));
}

}  // namespace fabricast
