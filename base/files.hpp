#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/units.hpp"

namespace fabricast {

/// UTF-8 with '\n' line ends, from text as people save it: with a byte-order mark, as UTF-16 or
/// Windows-1252, with CRLF or no-break spaces. `place` names the source in errors.
std::string decode_text(std::string raw, const std::string& place);

/// A user's file, decoded. Throws an InputError if it cannot be read or is larger than `limit`.
std::string read_text_file(const std::string& path, Bytes limit = mib(256));
/// If set, it is first given each path that this thread reads, and may throw.
extern thread_local std::function<void(const std::string&)> before_read;
/// If set, every thread finds these contents, by file_key, and nothing that is on the disk.
extern std::optional<std::map<std::string, std::string>> only_files;
std::string file_key(const std::string& path);

bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// The paths of the files directly in `folder`, sorted; none if it is no folder.
std::vector<std::string> files_in(const std::string& folder);
/// Resolves a `path` that was written inside `file`.
std::string path_beside(const std::string& file, const std::string& path);
/// "a/b.toml" gives "b".
std::string file_stem(std::string_view path);

}  // namespace fabricast
