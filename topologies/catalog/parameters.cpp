#include "topologies/catalog/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

ParameterDefinition read_definition(const std::string& name, const Value& table,
                                    const std::string& group) {
  table.allow_keys({"about", "unit", "value", "range", "uncertainty", "spread", "pooled"});
  const Value* unit = table.find("unit");
  const Value* spread = table.find("spread");
  const Value* pooled = table.find("pooled");
  const double lowest = table.at("range").items().at(0).as_number();
  const double highest = table.at("range").items().at(1).as_number();
  return {.name = name,
          .group = group,
          .about = table.at("about").as_text(),
          .unit = unit != nullptr ? unit->as_text() : "",
          .value = table.at("value").as_number(lowest, highest),
          .lowest = lowest,
          .highest = highest,
          .uncertainty = table.at("uncertainty").as_number(0, 3),
          .spread = spread != nullptr ? spread->as_number(0, 3) : 0,
          .pooled = pooled != nullptr && pooled->as_bool()};
}

std::string_view member_of(std::string_view key) {
  const auto dot = key.find('.');
  return dot == std::string_view::npos ? std::string_view() : key.substr(dot + 1);
}

const Estimates& fitted_estimates() {
  static const Estimates fitted = [] {
    Estimates all;
    for (const EmbeddedFile& file : embedded_named("fitted.toml")) {
      all.merge(read_estimates(file.document(), Basis::fitted));
    }
    return all;
  }();
  return fitted;
}

}  // namespace

const std::vector<ParameterDefinition>& parameter_definitions() {
  static const std::vector<ParameterDefinition> definitions = [] {
    std::vector<ParameterDefinition> all;
    for (const EmbeddedFile& file : embedded_named("parameters.toml")) {
      const std::string group = file_stem(file.path.substr(0, file.path.rfind('/')));
      const Value document = file.document();
      for (const auto& [name, table] : document.entries()) {
        all.push_back(read_definition(name, table, group));
      }
    }
    return all;
  }();
  return definitions;
}

const ParameterDefinition& definition_of(std::string_view key, const std::string& place) {
  const std::string_view name = key.substr(0, key.find('.'));
  const auto& definitions = parameter_definitions();
  static const auto by_name = [&] {
    std::unordered_map<std::string_view, const ParameterDefinition*> all;
    for (const ParameterDefinition& definition : definitions) {
      all.emplace(definition.name, &definition);
    }
    return all;
  }();
  if (const auto exact = by_name.find(name); exact != by_name.end()) {
    return *exact->second;
  }
  std::vector<std::string> known(definitions.size());
  std::ranges::transform(definitions, known.begin(), &ParameterDefinition::name);
  return definitions[index_of_name("parameter", name, known, place)];
}

Estimates read_estimates(const Value& table, Basis basis) {
  Estimates estimates;
  for (const auto& [key, entry] : table.entries()) {
    const ParameterDefinition& definition = definition_of(key, entry.place());
    const bool detailed = entry.is(Value::Kind::table);
    if (detailed) {
      entry.allow_keys({"value", "uncertainty"});
    }
    const Value& figure = detailed ? entry.at("value") : entry;
    const Value* uncertainty = detailed ? entry.find("uncertainty") : nullptr;
    std::string member = lower_case(member_of(key));
    std::ranges::replace(member, '_', '-');
    estimates[definition.name + (member.empty() ? "" : "." + member)] = {
        figure.as_number(definition.lowest, definition.highest),
        uncertainty != nullptr ? uncertainty->as_number(0, 10) : 0, basis};
  }
  return estimates;
}

void ParameterLog::note(std::string key) {
  const std::scoped_lock lock(mutex_);
  keys_.insert(std::move(key));
}

std::set<std::string> ParameterLog::keys() const {
  const std::scoped_lock lock(mutex_);
  return keys_;
}

void ParameterLog::clear() {
  const std::scoped_lock lock(mutex_);
  keys_.clear();
}

const Parameters& Parameters::catalog() {
  static const Parameters fitted = [] {
    Parameters parameters;
    parameters.estimates_.reset();
    return parameters;
  }();
  return fitted;
}

const Estimates& Parameters::estimates() const {
  return estimates_ ? *estimates_ : fitted_estimates();
}

Estimates& Parameters::own_estimates() {
  return estimates_ ? *estimates_ : estimates_.emplace(fitted_estimates());
}

double Parameters::get(std::string_view name, std::string_view member) const {
  std::string key(name);
  if (!member.empty() && definition_of(name).spread > 0) {
    key.append(".").append(member);
  }
  const double value = estimate(key).value;
  if (log_) {
    log_->note(std::move(key));
  }
  return value;
}

Estimate Parameters::estimate(std::string_view key) const {
  if (const auto own = estimates().find(key); own != estimates().end()) {
    return own->second;
  }
  const ParameterDefinition& definition = definition_of(key);
  if (member_of(key).empty()) {
    return {definition.value, definition.uncertainty, Basis::assumed};
  }
  const Estimate pooled = estimate(definition.name);
  return {pooled.value, std::hypot(pooled.uncertainty, definition.spread),
          pooled.basis == Basis::assumed ? Basis::assumed : Basis::pooled};
}

void Parameters::set(const std::string& key, Estimate estimate) {
  const ParameterDefinition& definition = definition_of(key);
  estimate.value = std::clamp(estimate.value, definition.lowest, definition.highest);
  own_estimates()[key] = estimate;
}

void Parameters::set(const Estimates& estimates) {
  for (const auto& [key, estimate] : estimates) {
    set(key, estimate);
  }
}

void Parameters::erase(const std::string& key) { own_estimates().erase(key); }

}  // namespace fabricast
