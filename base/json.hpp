#pragma once

#include "base/value.hpp"

namespace fabricast {

/// Throws an InputError that names `file` and never quotes the text, which may hold secrets. A
/// value's place is the file and its path of keys.
Value parse_json(std::string_view text, const std::string& file);
/// For an object that another tool wrote and a person passed on. It may have a command line or code
/// fence around it, trailing commas, and Python's NaN and Infinity, which become null.
Value parse_pasted_json(std::string_view text, const std::string& file);
/// Indented, with whole numbers written without a fraction and non-finite ones as null.
std::string to_json(const Value& value);

}  // namespace fabricast
