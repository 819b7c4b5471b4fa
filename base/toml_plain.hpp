#pragma once

#include <optional>
#include <string>

#include "base/toml_statements.hpp"
#include "base/value.hpp"

namespace fabricast {

/// The key and value of a statement that holds nothing to interpret: only unsigned decimals, text
/// without escapes, and short lists and tables of these. Empty for any other, which toml11 reads.
/// The catalogs consist of such statements, and through toml11 they take longer than a short run.
std::optional<Value::Entry> read_plain_statement(const TomlStatement& statement,
                                                 const std::string& file);

}  // namespace fabricast
