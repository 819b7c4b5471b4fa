#include "topologies/spec/document.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include <fmt/core.h>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

constexpr std::string_view servers_folder = "topologies/presets/servers";
constexpr std::size_t longest_chain = 32;
constexpr std::array<std::string_view, 3> arrays{"cpu", "switch", "link"};

bool is_array(std::string_view key) {
  return std::ranges::any_of(arrays, [&](std::string_view name) { return same_name(name, key); });
}

bool names_part(std::string_view key) { return same_name(key, "gpu") || same_name(key, "model"); }

/// Turns a part's id into the table that extends it, ready for changes.
void open_part(Value& part) {
  if (!part.is(Value::Kind::table)) {
    part = Value::table({{"extends", part}}).written_at(part.place());
  }
}

/// A link has a PCIe form or a bandwidth, and a key of one replaces what is there of the other.
void drop_other_link_form(Value& table, std::string_view key) {
  if (same_name(key, "bandwidth")) {
    table.erase("generation");
    table.erase("lanes");
  } else if (same_name(key, "generation") || same_name(key, "lanes")) {
    table.erase("bandwidth");
  }
}

/// What makes two array entries the same: a name, or a link's ends in either order.
std::string identity(const Value& entry) {
  if (const Value* name = entry.find("name")) {
    return name_key(name->as_text());
  }
  std::vector<std::string> ends;
  if (const Value* between = entry.find("between")) {
    for (const Value& end : between->items()) {
      ends.push_back(name_key(end.as_text()));
    }
  }
  std::ranges::sort(ends);
  return join(ends, ",");
}

Value merged_array(const Value& base, const Value& over) {
  std::vector<Value> entries = base.items();
  std::map<std::string, std::size_t> unchanged;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    unchanged.emplace(identity(entries[i]), i);
  }
  for (const Value& entry : over.items()) {
    // A second entry of the same name is appended, to be refused as a duplicate.
    if (const auto match = unchanged.extract(identity(entry))) {
      merge(entries[match.mapped()], entry);
    } else {
      entries.push_back(entry);
    }
  }
  return Value(entries).written_at(over.place());
}

Value parse_one(const FabricText& fabric) {
  Value document = parse_toml(fabric.text, fabric.file);
  if (const Value* format = document.find("format")) {
    if (const int number = format->as_count(1, 1 << 30); number > 1) {
      format->fail(
          fmt::format("this file has format {}, but this fabricast reads only format 1; "
                      "upgrade fabricast",
                      number));
    }
  }
  for (const std::string_view array : arrays) {
    // [cpu] for [[cpu]] is a common slip, and clear enough.
    if (Value* lone = document.find(array); lone != nullptr && lone->is(Value::Kind::table)) {
      *lone = Value(std::vector{*lone}).written_at(lone->place());
    }
  }
  return document;
}

Value resolve(const FabricText& fabric, std::vector<std::string> chain) {
  Value document = parse_one(fabric);
  const Value* extends = document.find("extends");
  if (extends == nullptr) {
    note_costed_servers(document, Value(document));
    return document;
  }
  const FabricText parent = find_fabric(extends->as_text(), fabric.file, extends->place());
  chain.push_back(fabric.file);
  if (std::ranges::count(chain, parent.file) > 0) {
    extends->fail(fmt::format("{} leads back to this file in a loop; remove one 'extends'",
                              in_quotes(extends->as_text())));
  }
  if (chain.size() > longest_chain) {
    extends->fail(fmt::format(
        "files extend one another in a loop, or more than {} deep; remove one 'extends'",
        longest_chain));
  }
  Value base = resolve(parent, std::move(chain));
  // A variant is a different machine, so it does not go by its parent's name.
  base.erase("name");
  document.erase("extends");
  merge(base, document);
  note_costed_servers(base, document);
  return base;
}

Value override_value(std::string_view text, const std::string& place) {
  if (text.starts_with('[') || text.starts_with('{')) {
    return parse_toml(fmt::format("value = {}", text), place).at("value");
  }
  if (text.size() > 1 && (text.front() == '"' || text.front() == '\'') &&
      text.back() == text.front()) {
    text = text.substr(1, text.size() - 2);
  }
  return Value(text).written_at(place);
}

using Path = std::span<const std::string_view>;

void assign(Value& table, Path path, const Value& value) {
  if (path.size() == 1) {
    drop_other_link_form(table, path.front());
    table.set(path.front(), value);
    return;
  }
  Value* inner = table.find(path.front());
  if (inner == nullptr) {
    inner = &table.set(path.front(), Value::table().written_at(value.place()));
  } else if (names_part(path.front())) {
    open_part(*inner);
  } else if (!inner->is(Value::Kind::table)) {
    value.fail(fmt::format("{} has no keys; set it as a whole", in_quotes(path.front())));
  }
  if (same_name(path.front(), "parameters")) {
    // A parameter's key holds a dot of its own.
    inner->set(join({path.begin() + 1, path.end()}, "."), value);
  } else {
    assign(*inner, path.subspan(1), value);
  }
}

void assign_in_array(Value& document, Path path, const Value& value) {
  std::vector<Value> entries = entries_of(document, path.front());
  if (entries.empty()) {
    value.fail(fmt::format("this fabric has no [[{}]] to change", path.front()));
  }
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), identity);
  const bool nested_key =
      same_name(path[1], "model") || same_name(path[1], "port") || same_name(path[1], "uplink");
  if (path.size() > 2 && !nested_key) {
    assign(entries[index_of_name(path.front(), path[1], names, value.place())], path.subspan(2),
           value);
  } else {
    for (Value& entry : entries) {
      assign(entry, path.subspan(1), value);
    }
  }
  document.set(path.front(), entries);
}

std::vector<EmbeddedFile> presets() {
  std::vector<EmbeddedFile> files = embedded_folder("topologies/presets");
  std::ranges::copy(embedded_folder(servers_folder), std::back_inserter(files));
  return files;
}

/// A server's id is its maker and its model. A quote may put more words between them, as in "Dell
/// PowerEdge XE9680", or leave the maker out.
bool names_server(std::string_view given, const EmbeddedFile& preset) {
  const auto letters = [](std::string_view text) {
    std::string kept = lower_case(text);
    std::erase_if(kept, [](char c) { return contains(" -_", {&c, 1}); });
    return kept;
  };
  const std::string id = file_stem(preset.path);
  return preset.path.starts_with(servers_folder) && !contains(given, "/") &&
         letters(given).ends_with(letters(id.substr(id.find('-'))));
}

}  // namespace

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : presets()) {
    names.push_back(file_stem(file.path));
  }
  return names;
}

std::string title_of(const FabricSpec& spec) {
  const bool own_name = !spec.id.starts_with(spec.name) && !describes_a_preset(spec.name);
  return own_name ? fmt::format("{} ({})", spec.name, spec.id) : spec.id;
}

bool describes_a_preset(const std::string& name) {
  const std::string line = "name = \"" + name + '"';
  return std::ranges::any_of(presets(), [&](auto& preset) { return contains(preset.text, line); });
}

FabricText find_fabric(const std::string& name, const std::string& written_in,
                       const std::string& place) {
  const std::string path = path_beside(written_in, name);
  for (const EmbeddedFile& preset : presets()) {
    const std::string id = file_stem(preset.path);
    if (same_name(id, trim(name)) || (names_server(name, preset) && !is_file(path))) {
      return {id, id, std::string(preset.text)};
    }
  }
  if (is_file(path)) {
    return {file_stem(path), path, read_text_file(path, mib(16))};
  }
  if (is_file(path + ".toml")) {
    throw InputError(place, fmt::format("there is no file {}; did you mean {}?", in_quotes(path),
                                        in_quotes(name + ".toml")));
  }
  if (name.find_first_of("./") != std::string::npos) {
    throw InputError(place,
                     fmt::format("{} is {}; give a fabric file, or a preset from "
                                 "'fabricast list fabrics'",
                                 in_quotes(path), is_folder(path) ? "a folder" : "not found"));
  }
  throw InputError(place, unknown_name("fabric", name, preset_names()));
}

Value fabric_document(const FabricText& fabric) { return resolve(fabric, {}); }

void merge(Value& base, const Value& over) {
  for (const auto& entry : over.entries()) {
    drop_other_link_form(base, entry.key);
  }
  for (const auto& [key, value] : over.entries()) {
    Value* present = base.find(key);
    const bool table = value.is(Value::Kind::table) && value.find("extends") == nullptr;
    if (present != nullptr && table && names_part(key)) {
      open_part(*present);
    }
    if (present != nullptr && table && present->is(Value::Kind::table)) {
      merge(*present, value);
    } else if (present != nullptr && is_array(key)) {
      *present = merged_array(*present, value);
    } else {
      base.set(key, value);
    }
  }
  if (!over.place().empty()) {
    base.written_at(over.place());
  }
}

void note_costed_servers(Value& document, const Value& change) {
  if (const Value* cost = change.find("cost")) {
    const Value* cluster = document.find("cluster");
    const Value* given = cluster != nullptr ? cluster->find("nodes") : nullptr;
    const Value nodes = given != nullptr ? *given : Value(1);
    for (const Value::Entry& entry : cost->entries()) {
      assign(document, std::array<std::string_view, 2>{costed_servers, entry.key}, nodes);
    }
  }
}

void apply_override(Value& document, const std::string& assignment) {
  constexpr std::size_t deepest_key = 8;
  const auto equals = assignment.find('=');
  const std::string_view key = trim(std::string_view(assignment).substr(0, equals));
  const std::vector<std::string_view> path = split(key, '.');
  if (equals == std::string::npos || path.size() > deepest_key ||
      std::ranges::count(path, "") > 0) {
    throw InputError("--set", fmt::format("cannot read {}; write it like 'pcie.p2p=false'",
                                          in_quotes(assignment)));
  }
  const Value value = override_value(trim(std::string_view(assignment).substr(equals + 1)),
                                     fmt::format("--set {}", key));
  if (same_name(key, "extends") || same_name(key, "format")) {
    value.fail("this key cannot be overridden; change it in a fabric file");
  }
  if (path.size() > 1 && is_array(path.front())) {
    assign_in_array(document, path, value);
  } else {
    assign(document, path, value);
  }
}

const std::vector<Value>& entries_of(const Value& document, std::string_view array) {
  static const std::vector<Value> none;
  const Value* entries = document.find(array);
  if (entries != nullptr && !entries->is(Value::Kind::list)) {
    entries->fail(fmt::format("expected [[{0}]] tables; to change them all, set {0}.KEY", array));
  }
  return entries != nullptr ? entries->items() : none;
}

std::string name_key(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::ranges::replace(key, '_', '-');
  return key;
}

}  // namespace fabricast
