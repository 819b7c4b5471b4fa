#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"

namespace fabricast {

/// Throws an InputError that names `file` and the line.
Value parse_toml(std::string_view text, const std::string& file);
Value read_toml_file(const std::string& path);

}  // namespace fabricast
