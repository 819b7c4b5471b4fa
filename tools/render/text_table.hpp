#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fabricast {

/// Aligned columns for a terminal. Columns of figures align right, the others left.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> header);
  void add_row(std::vector<std::string> cells);
  [[nodiscard]] std::string render() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

/// `text` folded at blanks to the width of a terminal, with `indent` before the later lines.
std::string wrapped(std::string_view text, std::string_view indent = "");

/// 0.123 as "12.3%" with one decimal.
std::string percent(double share, int decimals = 0);

}  // namespace fabricast
