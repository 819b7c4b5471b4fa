#pragma once

#include <string>
#include <string_view>
#include <vector>

// Cuts a TOML file into statements for toml11 to parse one at a time. Given a whole file, toml11 3
// takes time quadratic in its length, and deep nesting overflows its stack.
namespace fabricast {

struct TomlStatement {
  enum class Kind { assignment, table_header, array_header };
  Kind kind = Kind::assignment;
  int line = 0;
  /// Plain TOML of the form "key = value", without comments. A header's value is 0.
  std::string text;
  /// 2 for "a.b".
  int key_parts = 1;
  /// The line of each '{' in the value, in the order written.
  std::vector<int> brace_lines;
};

/// Mends curly quotes, "True", and line ends or a last comma inside braces. Throws an InputError
/// that names `file` and the line for the usual slips and for nesting beyond the limit.
std::vector<TomlStatement> toml_statements(std::string_view text, const std::string& file);

}  // namespace fabricast
