#include "scenarios/studies/compare/selector.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "topologies/spec/document.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_fabrics = 1000;

std::size_t position_in(std::vector<Workload>& known, const Workload& wanted) {
  const auto fields = [](const Workload& it) {
    return std::tuple(it.input_tokens, it.output_tokens, it.clients, it.requests_per_s,
                      it.as_logged, it.log ? it.log->file : "");
  };
  const auto position =
      static_cast<std::size_t>(std::ranges::find(known, fields(wanted), fields) - known.begin());
  if (position == known.size()) {
    known.push_back(wanted);
  }
  return position;
}

}  // namespace

std::vector<Cell> Selection::cells(const std::string& place) const {
  double count = 1;
  for (const auto* axis : {&fabrics, &models, &lengths, &loads}) {
    count *= static_cast<double>(axis->size());
  }
  if (count > most_cells) {
    throw InputError(place, fmt::format("{:.0f} cells are more than the limit of {}; use fewer "
                                        "fabrics, models, workloads or concurrencies",
                                        count, most_cells));
  }
  std::vector<Cell> all;
  for (const std::size_t fabric : fabrics) {
    for (const std::size_t model : models) {
      for (const std::size_t length : lengths) {
        std::ranges::transform(loads, std::back_inserter(all),
                               [&](std::size_t load) { return Cell{fabric, model, length, load}; });
      }
    }
  }
  return all;
}

Selector::Selector(const StudyFile& file, const FabricSource& command_line, Scenario& scenario)
    : file_(file), command_line_(command_line), scenario_(scenario) {}

std::vector<std::string> Selector::keys() {
  return concatenated({{"fabrics", "models", "workloads", "concurrency", "set"}, deployment_keys});
}

Selection Selector::select(const Value& keys) {
  const auto listed = [&](std::string_view key) -> const Value& {
    const Value* own = keys.find(key);
    return own != nullptr ? *own : file_.document.at(key);
  };
  const auto has = [&](std::string_view key) {
    return keys.find(key) != nullptr || file_.document.find(key) != nullptr;
  };
  Selection selection;
  for (const Value& name : one_or_more(listed("fabrics"))) {
    selection.fabrics.push_back(fabric(name, keys));
  }
  for (const Value& name : one_or_more(listed("models"))) {
    selection.models.push_back(model(name, keys));
  }
  if (scenario_.training) {
    for (const char* key : {"workloads", "concurrency", "layout", "serving"}) {
      if (has(key)) {
        listed(key).fail("this is for serving; a scenario with [training] does without it");
      }
    }
    selection.lengths = {position_in(scenario_.lengths, {})};
    selection.loads = {position_in(scenario_.loads, {})};
    return selection;
  }
  bool all_logged = true;
  for (const Value& lengths : one_or_more(listed("workloads"))) {
    selection.lengths.push_back(traffic(lengths));
    all_logged = all_logged && scenario_.lengths[selection.lengths.back()].log;
  }
  const Value loads = all_logged && !has("concurrency") ? "logged" : listed("concurrency");
  for (const Workload& load : read_loads(loads)) {
    if (load.as_logged && !all_logged) {
      loads.fail("only a request log has arrivals of its own; give clients or a rate");
    }
    selection.loads.push_back(position_in(scenario_.loads, load));
  }
  return selection;
}

std::size_t Selector::traffic(const Value& written) {
  if (written.is(Value::Kind::table)) {
    written.allow_keys({"input", "output", "requests"});
  }
  // Each claim selects again, and a log takes long to read.
  const auto [known, added] = known_traffic_.try_emplace(to_json(written));
  if (added) {
    known->second = position_in(scenario_.lengths, read_traffic(written, file_));
  }
  return known->second;
}

Warnings Selector::unused_definitions() const {
  Warnings warnings;
  if (const Value* models = file_.document.find("model")) {
    for (const Value::Entry& model : models->entries()) {
      if (std::ranges::none_of(model_names_, [&](auto& it) { return same_name(it, model.key); })) {
        warnings.add(model.value.place() +
                     ": no list of models names this one, so it is unused; a name with a dot "
                     R"(needs quotes, as in [model."llama-3.1-8b"])");
      }
    }
  }
  if (const Value* prices = file_.document.find("prices")) {
    for (const Value::Entry& price : prices->entries()) {
      if (std::ranges::none_of(fabric_names_, [&](auto& it) { return same_name(it, price.key); })) {
        warnings.add(price.value.place() + ": no list of fabrics has this name, so it is unused");
      }
    }
  }
  return warnings;
}

Value Selector::definition(std::string_view kind, const Value& name) const {
  const Value* all = file_.document.find(kind);
  const Value* found = all != nullptr ? all->find(read_label(name)) : nullptr;
  return found != nullptr ? *found : Value::table();
}

std::size_t Selector::fabric(const Value& name, const Value& keys) {
  const std::vector<std::string> overrides = texts_at(keys, "set");
  const auto [known, added] = known_fabrics_.try_emplace(
      read_label(name) + "\n" + join(overrides, "\n"), scenario_.fabrics.size());
  if (!added) {
    return known->second;
  }
  if (known_fabrics_.size() > most_fabrics) {
    name.fail(fmt::format("a scenario takes at most {} fabrics; split it", most_fabrics));
  }
  Value changes = definition("fabric", name);
  const bool defined = !changes.entries().empty();
  FabricSource source = read_fabric_source(defined ? changes.at("extends") : name, file_.document,
                                           file_, command_line_);
  for (const std::string& later : overrides) {
    warn_if_outdone(command_line_.overrides, later, keys.at("set").place(), scenario_.warnings);
  }
  source.overrides = concatenated({source.overrides, overrides});
  changes.erase("extends");
  source.changes = changes;
  fabric_names_.push_back(read_label(name));
  const Value* prices = file_.document.find("prices");
  if (const Value* price = prices != nullptr ? prices->find(fabric_names_.back()) : nullptr) {
    merge(source.changes, Value::table({{"cost", Value::table({{"price", read_price(*price)}})}}));
  }
  FabricSpec spec = load_study_fabric(source);
  // Two files can have one stem.
  const bool taken =
      overrides.empty() && std::ranges::count(scenario_.fabrics, spec.id, &FabricSpec::id) > 0;
  if (defined || taken) {
    spec.id = read_label(name);
  }
  if (defined && changes.find("name") == nullptr) {
    spec.name = spec.id;
  }
  spec.id = with_details(spec.id, overrides);
  scenario_.fabrics.push_back(std::move(spec));
  return known->second;
}

std::size_t Selector::model(const Value& name, const Value& keys) {
  const Value own = definition("model", name);
  own.allow_keys(concatenated({{"extends"}, deployment_keys}));
  Value settings = Value::table();
  for (const std::string& key : deployment_keys) {
    for (const Value* level : {&file_.document, &own, &keys}) {
      if (const Value* given = level->find(key)) {
        settings.set(key, *given);
      }
    }
  }
  const auto [known, added] =
      known_models_.try_emplace(read_label(name) + to_json(settings), scenario_.models.size());
  if (added) {
    model_names_.push_back(read_label(name));
    const Value* base = own.find("extends");
    scenario_.models.push_back(read_served_model(base != nullptr ? *base : name, settings, file_));
    if (base != nullptr) {
      scenario_.models.back().name = read_label(name);
    }
  }
  return known->second;
}

}  // namespace fabricast
