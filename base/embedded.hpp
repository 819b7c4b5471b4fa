#pragma once

#include "base/json.hpp"

namespace fabricast {

/// A data file compiled into the program. `path` is relative to the repository's root.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
  /// A TOML file as the build converted it, which reads many times faster.
  std::string_view json;

  [[nodiscard]] Value document() const { return parse_json(json, std::string(path)); }
};

/// All of them, sorted by path.
std::vector<EmbeddedFile> embedded_files();

/// Those directly in a folder such as "topologies/presets", or of a name such as "fitted.toml", or
/// the one at a path.
inline std::vector<EmbeddedFile> embedded_named(std::string_view name) {
  auto files = embedded_files();
  std::erase_if(files, [&](const EmbeddedFile& file) {
    const auto slash = file.path.rfind('/');
    return name != file.path && name != file.path.substr(0, slash) &&
           name != file.path.substr(slash + 1);
  });
  return files;
}
inline auto embedded_folder(std::string_view folder) { return embedded_named(folder); }
inline auto embedded_text(std::string_view path) { return embedded_named(path).at(0).text; }
inline Value embedded_document(std::string_view path) {
  return embedded_named(path).at(0).document();
}

}  // namespace fabricast
