#include "scenarios/workloads/models/quantisation.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// In lower case; empty for an absent or null key.
std::string text_of(const Value& table, std::string_view key) {
  const Value* value = table.find(key);
  return value == nullptr || value->is(Value::Kind::null) ? "" : lower_case(value->as_text());
}

std::optional<DataType> type_named(std::string_view name) {
  // In order of precedence, since "w4a8_mxfp4_fp8" names its activations' type too.
  static constexpr std::array<std::pair<std::string_view, DataType>, 9> spellings{
      {{"mxfp4", DataType::mxfp4},
       {"fp4", DataType::nvfp4},
       {"int4", DataType::int4},
       {"w4a", DataType::int4},
       {"fp8", DataType::fp8},
       {"float8", DataType::fp8},
       {"int8", DataType::int8},
       {"w8a", DataType::int8},
       {"eetq", DataType::int8}}};
  for (const auto& [spelling, type] : spellings) {
    if (mentions(name, spelling)) {
      return type;
    }
  }
  return std::nullopt;
}

/// From a table that gives the width in bits, and perhaps a number format and a group size.
std::optional<DataType> type_described(const Value& table) {
  const bool floating = text_of(table, "type") == "float";
  for (const std::string_view key : {"num_bits", "bits", "w_bit"}) {
    const std::string bits = text_of(table, key);
    if (bits == "8") {
      return floating ? DataType::fp8 : DataType::int8;
    }
    if (bits == "4" && floating) {
      return text_of(table, "group_size") == "32" ? DataType::mxfp4 : DataType::nvfp4;
    }
    if (bits == "4") {
      return DataType::int4;
    }
  }
  return std::nullopt;
}

/// compressed-tensors. Of several groups, the one with the fewest bits holds the large matrices.
std::optional<DataType> type_of_groups(const Value& groups) {
  std::optional<DataType> narrowest;
  for (const auto& [name, group] : groups.entries()) {
    const Value* weights = group.is(Value::Kind::table) ? group.find("weights") : nullptr;
    if (weights != nullptr && weights->is(Value::Kind::table) &&
        (!narrowest || text_of(*weights, "num_bits") == "4")) {
      narrowest = type_described(*weights);
    }
  }
  return narrowest;
}

std::optional<DataType> weight_type(const Value& table) {
  if (const Value* groups = table.find("config_groups");
      groups != nullptr && groups->is(Value::Kind::table)) {
    return type_of_groups(*groups);
  }
  // AMD Quark.
  if (const Value* global = table.find("global_quant_config")) {
    const std::string name = text_of(global->at("weight"), "dtype");
    return name == "fp4" ? DataType::mxfp4 : type_named(name);
  }
  // bitsandbytes.
  if (text_of(table, "load_in_4bit") == "true") {
    return DataType::int4;
  }
  if (text_of(table, "load_in_8bit") == "true") {
    return DataType::int8;
  }
  const auto named =
      type_named(text_of(table, "quant_algo") + " " + text_of(table, "quant_method"));
  return named ? named : type_described(table);
}

/// Whether a module name or pattern covers the language model's attention matrices.
bool names_attention(std::string_view module) {
  const auto at = module.find("self_attn");
  if (at == std::string_view::npos || mentions(module, "vis") || mentions(module, "bias")) {
    return false;
  }
  const std::string_view below = module.substr(at + std::string_view("self_attn").size());
  return mentions(below, "o_proj") || below.find_first_not_of(".*\\$") == std::string_view::npos;
}

bool names_shared_experts(std::string_view module) {
  return mentions(module, "shared_expert") && !mentions(module, "shared_expert_gate") &&
         !mentions(module, "gate_proj") && !mentions(module, "up_proj");
}

/// Whether the checkpoint leaves a kind of module unquantised, by a pattern or in most layers.
bool skips(const Value& table, bool (*is_named)(std::string_view), int layers) {
  int skipped_layers = 0;
  for (const std::string_view key :
       {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "exclude"}) {
    const Value* modules = table.find(key);
    if (modules == nullptr || !modules->is(Value::Kind::list)) {
      continue;
    }
    for (const Value& item : modules->items()) {
      const std::string module = item.as_text();
      if (!is_named(module)) {
        continue;
      }
      if (module.find_first_of("0123456789") == std::string::npos) {
        return true;
      }
      ++skipped_layers;
    }
  }
  return 2 * skipped_layers > layers;
}

/// The table that describes the weights' number format, in compressed-tensors' dialect or any
/// other.
Value weight_format(const Value& table) {
  const Value* groups = table.find("config_groups");
  if (groups != nullptr && groups->is(Value::Kind::table) && !groups->entries().empty()) {
    const Value& first = groups->entries().front().value;
    const Value* weights = first.is(Value::Kind::table) ? first.find("weights") : nullptr;
    return weights != nullptr && weights->is(Value::Kind::table) ? *weights : table;
  }
  return table;
}

int block_of(const Value& format) {
  for (const std::string_view key :
       {"weight_block_size", "block_structure", "group_size", "q_group_size"}) {
    const Value* size = format.find(key);
    if (size != nullptr && size->is(Value::Kind::list) && !size->items().empty()) {
      size = &size->items().back();
    }
    if (size != nullptr && size->is(Value::Kind::number)) {
      return static_cast<int>(std::clamp(size->as_number(), 1.0, 65536.0));
    }
  }
  return 1;
}

bool asks_for_fp8_cache(const Value& table) {
  const Value* scheme = table.find("kv_cache_scheme");
  if (scheme != nullptr && scheme->is(Value::Kind::table)) {
    return type_described(*scheme) == DataType::fp8;
  }
  return text_of(table, "kv_cache_quant_algo") == "fp8" ||
         (scheme != nullptr && scheme->is(Value::Kind::text) &&
          text_of(table, "kv_cache_scheme") == "fp8");
}

}  // namespace

void apply_quantisation(const Value& table, Model& model) {
  const auto type = weight_type(table);
  if (!type) {
    table.fail(fmt::format(
        "cannot model the quantisation {}: its weights are not 4-bit or 8-bit integers or floats; "
        "use the unquantised model's config, and choose the nearest type with --weights",
        in_quotes(text_of(table, "quant_method"))));
  }
  model.weights = *type;
  const auto unless = [&](bool skipped) { return skipped ? DataType::bf16 : *type; };
  const bool attention = skips(table, names_attention, model.depth());
  // The few dense MLPs of an expert model go with its attention.
  model.stored = {.attention = unless(attention),
                  .mlp = unless(attention && model.experts() > 0),
                  .shared_experts = unless(skips(table, names_shared_experts, model.depth())),
                  .routed_experts = *type};
  model.quantisation_block = block_of(weight_format(table));
  model.kv = asks_for_fp8_cache(table) ? DataType::fp8 : DataType::bf16;
}

}  // namespace fabricast
