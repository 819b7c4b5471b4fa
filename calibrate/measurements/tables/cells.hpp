#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/csv.hpp"
#include "base/names.hpp"
#include "base/value.hpp"

namespace fabricast {

/// A table of measurements, read row by row and by column name. Errors name the file, the line
/// and the column. A column that the table lacks reads as empty.
class Cells {
 public:
  /// `text` must outlive this. After the last row, `warnings` is told of each column that was never
  /// asked for.
  Cells(std::string_view text, const std::string& file, const std::vector<std::string>& required,
        Warnings* warnings = nullptr);

  /// False at the end. Throws an InputError for a table with no rows, or with too many.
  bool next_row();
  /// How many rows came before this one.
  [[nodiscard]] std::size_t index() const { return rows_ - 1; }
  [[nodiscard]] std::string place() const { return csv_.place(); }
  [[nodiscard]] std::string place(std::string_view column) const;

  [[nodiscard]] std::string text(std::string_view column) const;
  [[nodiscard]] double positive(std::string_view column) const;
  /// Empty for a figure that was not reported: an empty cell, a dash, N/A or NaN.
  [[nodiscard]] std::optional<double> reported(std::string_view column) const;
  /// A whole number of at least `lowest`.
  [[nodiscard]] int count(std::string_view column, int lowest = 1) const;
  /// Bytes, or a size with its unit.
  [[nodiscard]] Bytes size(std::string_view column) const;
  /// Empty for an empty cell.
  [[nodiscard]] GpuList gpus(std::string_view column) const;
  /// "table.key=value" overrides, separated by blanks. A value may hold blanks too.
  [[nodiscard]] std::vector<std::string> overrides(std::string_view column) const;
  /// These columns as a table of numbers and text, to show the row again.
  [[nodiscard]] Value columns(const std::vector<std::string>& names) const;

  template <class Enum, std::size_t Count>
  [[nodiscard]] Enum choice(std::string_view column, const EnumNames<Enum, Count>& names) const {
    return names.parse(text(column), place(column));
  }

 private:
  [[nodiscard]] CsvReader::Column find(std::string_view column) const;
  void warn_of_unused_columns() const;

  std::string file_;
  CsvReader csv_;
  Warnings* warnings_;
  mutable std::set<std::string, std::less<>> asked_for_;
  std::size_t rows_ = 0;
};

}  // namespace fabricast
