#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"

// A fabric file before it is interpreted: where its text comes from, `extends` and overrides.
namespace fabricast {

struct FabricText {
  /// The preset's name or the file's stem.
  std::string id;
  /// For errors, and for the paths written in it.
  std::string file;
  std::string text;
};

/// A preset, or else a file, whose path is relative to the file `written_in`.
FabricText find_fabric(const std::string& name, const std::string& written_in,
                       const std::string& place);

/// Whether this is the `name` in a preset's file.
bool describes_a_preset(const std::string& name);
struct FabricSpec;
/// The id, after the name if the user gave one: "Our rack (rack2)".
std::string title_of(const FabricSpec& spec);

/// The document merged over all that it extends.
Value fabric_document(const FabricText& fabric);

/// Tables merge by key, [[cpu]] and [[switch]] by name, and [[link]] by its ends.
void merge(Value& base, const Value& over);

/// The key under which a document keeps how many servers each key of its [cost] was written for.
inline constexpr std::string_view costed_servers = "costed servers";
/// Notes that the [cost] keys of `change`, which `document` now holds, are for its present servers.
void note_costed_servers(Value& document, const Value& change);

/// Applies "table.key=value". In an array, "switch.sw0.key" picks one entry and "switch.key" all.
void apply_override(Value& document, const std::string& assignment);

/// The entries of an array such as [[cpu]]; none if it is absent.
const std::vector<Value>& entries_of(const Value& document, std::string_view array);

/// The same for all spellings of a name.
std::string name_key(std::string_view name);

}  // namespace fabricast
