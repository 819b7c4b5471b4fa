#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"

namespace fabricast {

/// Aligned columns for a terminal. Columns of figures align right, the others left.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> header);
  void add_row(std::vector<std::string> cells);
  [[nodiscard]] std::string render() const;
  // For more rows than can be kept: make room for each, render the header, and print each line.
  void make_room(const std::vector<std::string>& cells);
  [[nodiscard]] std::string line(const std::vector<std::string>& cells) const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
  std::vector<bool> figures_;
};

/// A field of a row of JSON in a fmt `format`, or nothing if it is null or absent. A format that
/// ends in '%' turns a share into a percentage.
std::string cell_of(const Value& row, std::string_view field, std::string_view format = "{}");

struct Column {
  std::string heading;
  std::function<std::string(const Value& row)> cell;
};
Column column(const std::string& heading, const std::string& field,
              const std::string& format = "{}");
/// A list of JSON objects as a text table.
std::string table_of(const Value& rows, const std::vector<Column>& columns);

/// With a blank for each character that a terminal would obey or XML forbids, tabs and line ends
/// aside.
std::string printable(std::string_view text);

/// `text` folded at blanks to the width of a terminal, with `indent` before the later lines.
std::string wrapped(std::string_view text, std::string_view indent = "");

/// 0.123 as "12.3%" with one decimal.
std::string percent(double share, int decimals = 0);

}  // namespace fabricast
