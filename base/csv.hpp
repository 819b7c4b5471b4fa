#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace fabricast {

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
  ~CsvReader();

  [[nodiscard]] const std::vector<std::string>& header() const;
  [[nodiscard]] Column column(std::string_view name) const;

  /// Moves to the next row that holds anything. False at the end.
  bool next_row();
  /// Trimmed, and empty for an absent column. Valid until the next row.
  [[nodiscard]] std::string_view text(Column column) const;
  /// A finite number, in the file's own decimal convention. Throws an InputError otherwise.
  [[nodiscard]] double number(Column column) const;
  /// "file:line", and with a column "file:line: name".
  [[nodiscard]] std::string place(Column column = absent) const;

 private:
  [[nodiscard]] double number_with_marks(Column column) const;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
