#pragma once

#include <deque>

#include "base/error.hpp"

namespace fabricast {

/// Cuts text into rows of trimmed cells.
struct CsvRows {
  std::string_view rest;
  char separator = ',';
  int next_line = 1;
  int line = 0;
  bool quote_left_open = false;
  std::vector<std::string_view> cells;
  std::deque<std::string> unquoted;

  bool next();
  std::string_view take_cell();
};

/// Reads a table row by row, as spreadsheets and people save it: separated by commas, semicolons
/// or tabs, below title rows, with blank rows, quotes, and columns in any order and letter case.
class CsvReader {
 public:
  /// A column's position; `absent` for one that the header lacks.
  using Column = int;
  static constexpr Column absent = -1;

  /// The header is the first row with all the `required` columns; without one this throws an
  /// InputError that names `file` and what is missing. `text` must outlive the reader.
  CsvReader(std::string_view text, std::string file, const std::vector<std::string>& required);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }
  [[nodiscard]] Column column(std::string_view name) const;

  /// Moves to the next row that holds anything. False at the end.
  bool next_row();
  /// Trimmed, and empty for an absent column. Valid until the next row.
  [[nodiscard]] std::string_view text(Column column) const {
    return column >= 0 && column < std::ssize(rows_.cells) ? rows_.cells[column] : "";
  }
  /// A finite number, in the file's own decimal convention. Throws an InputError otherwise.
  [[nodiscard]] double number(Column column) const;
  /// "file:line", and with a column "file:line: name".
  [[nodiscard]] std::string place(Column column = absent) const;
  /// Names the columns whose decimal mark had to be guessed.
  [[nodiscard]] const Warnings& warnings() const { return warnings_; }

 private:
  [[nodiscard]] int decimal_mark(Column column) const;

  std::string file_;
  std::vector<std::string> header_;
  CsvRows rows_;
  /// As it stood at the header.
  CsvRows body_;
  /// For each column, the decimal marks that some of its cells can only be read with.
  mutable std::vector<int> marks_;
  mutable Warnings warnings_;
};

}  // namespace fabricast
