#include "topologies/catalog/retired_parameters.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/embedded.hpp"

namespace fabricast {
namespace {

const Value* rule_for(std::string_view key, const Value& retired) {
  for (const auto& [name, rule] : retired.entries()) {
    if (same_name(name, key.substr(0, key.find('.')))) {
      return &rule;
    }
  }
  return nullptr;
}

double factor_of(const Value& rule, const CpuPart& host) {
  const Value* times = rule.find("times");
  if (times == nullptr) {
    return 1;
  }
  return times->as_text() == "core_speed" ? host.core_speed : times->as_number();
}

/// The stored entry as its successor's. A member is kept where the successor has members.
void append_converted(const std::string& key, const Value& entry, const Value& rule,
                      const CpuPart& host, Value& converted) {
  const std::string successor = rule.at("becomes").as_text();
  const ParameterDefinition& definition = definition_of(successor);
  const std::size_t dot = key.find('.');
  const bool keeps_member =
      dot != std::string::npos && definition.spread > 0 && successor == definition.name;
  Value estimate = entry.is(Value::Kind::table) ? entry : Value::table({{"value", entry}});
  const double value = estimate.at("value").as_number(0, 1e12) * factor_of(rule, host);
  estimate.set("value", std::clamp(value, definition.lowest, definition.highest));
  converted.set(successor + (keeps_member ? key.substr(dot) : ""), estimate);
}

}  // namespace

const Value& retired_parameters() {
  static const std::string path = "topologies/catalog/retired_parameters.toml";
  static const Value table = embedded_document(path);
  return table;
}

Estimates read_calibrated(const Value& table, const CpuPart& host, Warnings& warnings,
                          const Value& retired) {
  Value current = Value::table();
  Value converted = Value::table();
  for (const auto& [key, entry] : table.entries()) {
    const Value* rule = rule_for(key, retired);
    if (rule == nullptr) {
      current.append(key, entry);
    } else if (rule->find("becomes") != nullptr) {
      append_converted(key, entry, *rule, host, converted);
    } else {
      warnings.add(
          fmt::format("{}: the calibrated {} is no longer used, because {}; calibrate "
                      "again to refit the others without it",
                      entry.place(), key, rule->at("because").as_text()));
    }
  }
  Estimates estimates = read_estimates(current, Basis::calibrated);
  estimates.merge(read_estimates(converted, Basis::calibrated));
  return estimates;
}

}  // namespace fabricast
