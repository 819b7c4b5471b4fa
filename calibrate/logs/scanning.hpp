#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Pasted text comes behind prefixes of every kind: ranks, host names, times, quotation marks. So
// the readers look for what they know within a line, and never count from its start.
namespace fabricast {

using Tokens = std::span<const std::string_view>;

/// What follows the first `marker`; empty without one.
std::string_view after(std::string_view text, std::string_view marker);
/// The token that follows the first `label`; empty without one.
std::string_view token_after(Tokens tokens, std::string_view label);
/// A whole number from zero up, in digits alone.
std::optional<double> to_whole(std::string_view token);
/// A GPU's or rank's number. Throws an InputError at `place` beyond the limit.
std::optional<int> to_index(std::string_view token, const std::string& place);

/// The lines of a log, without colour codes and mpirun's tags.
class LineReader {
 public:
  /// `text` must outlive the reader.
  LineReader(std::string_view text, std::string file) : rest_(text), file_(std::move(file)) {}

  /// False at the end.
  bool next();
  /// These are valid until the next line. Tokens end at blanks and at the bars of a Markdown table.
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] Tokens tokens() const { return tokens_; }
  /// "file:line".
  [[nodiscard]] std::string place() const;

 private:
  std::string_view rest_;
  std::string file_;
  std::size_t number_ = 0;
  std::string line_;
  std::vector<std::string_view> tokens_;
};

/// The variables that a shell's line sets. Prose that merely mentions one sets nothing.
std::vector<std::pair<std::string_view, std::string_view>> assignments_in(const LineReader& lines);

using MatrixRow = std::vector<std::optional<double>>;
inline constexpr std::size_t most_matrix_columns = 1024;

/// n, if the line ends in the column labels 0 to n - 1; otherwise zero.
std::size_t matrix_columns(const LineReader& lines);
/// The cells behind the row label `row`, if the line holds them all. "N/A" gives an empty cell.
std::optional<MatrixRow> matrix_row(const LineReader& lines, std::size_t row, std::size_t columns);
/// Throws an InputError at `place` for a negative or absurdly large figure.
double checked_figure(double figure, const std::string& place);

}  // namespace fabricast
