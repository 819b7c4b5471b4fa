#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"

namespace fabricast {

/// Throws an InputError that names `file` and the line. Dates are refused, since no key takes one.
Value parse_toml(std::string_view text, const std::string& file);
Value read_toml_file(const std::string& path);

}  // namespace fabricast
