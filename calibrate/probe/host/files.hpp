#pragma once

#include <string>

namespace fabricast::probe {

/// Empty if the file cannot be read.
std::string contents_of(const std::string& path);

/// Whatever goes wrong, `path` holds its old content or all of the new. Throws on failure.
void replace_file(const std::string& path, const std::string& content);

}  // namespace fabricast::probe
