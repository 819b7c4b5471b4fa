#pragma once

#include <string_view>
#include <vector>

namespace fabricast {

/// A data file compiled into the program. `path` is relative to the repository's root.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// All of them, sorted by path.
const std::vector<EmbeddedFile>& embedded_files();
/// Those directly in a folder such as "topologies/presets".
std::vector<EmbeddedFile> embedded_folder(std::string_view folder);
/// Those of one name, such as "parameters.toml", in any folder.
std::vector<EmbeddedFile> embedded_named(std::string_view name);
/// The text of a file that must exist.
std::string_view embedded_text(std::string_view path);

}  // namespace fabricast
