#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"

namespace fabricast {

/// Like parse_json, for an object that another tool wrote and a person passed on. It may have a
/// command line or code fence around it, trailing commas, and Python's NaN and Infinity, which
/// become null. Errors never quote the text, which may hold secrets.
Value parse_pasted_json(std::string_view text, const std::string& file);

}  // namespace fabricast
