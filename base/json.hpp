#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"

namespace fabricast {

/// Throws an InputError that names `file`. A value's place is the file and its path of keys.
Value parse_json(std::string_view text, const std::string& file);
/// Indented, with whole numbers written without a fraction and non-finite ones as null.
std::string to_json(const Value& value);

}  // namespace fabricast
