#pragma once

#include "base/files.hpp"
#include "base/value.hpp"

namespace fabricast {

/// Throws an InputError that names `file` and the line. A value's place is "file:line: key".
Value parse_toml(std::string_view toml, const std::string& file);
inline Value read_toml_file(const std::string& path) {
  return parse_toml(read_text_file(path, mib(16)), path);
}

}  // namespace fabricast
