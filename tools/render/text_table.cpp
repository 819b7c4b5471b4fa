#include "tools/render/text_table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

std::size_t columns_taken(std::string_view text) {
  const auto starts_a_character = [](char c) { return (c & 0xC0) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_a_character));
}

bool reads_as_figure(std::string_view cell) {
  // A name such as 4-gpu-server starts with a digit too.
  const bool hyphenated = std::ranges::adjacent_find(cell, [](char a, char b) {
                            return a == '-' && b >= 'a' && b <= 'z';
                          }) != cell.end();
  return cell.empty() || cell == "max" || (cell.find_first_of("0123456789+-$") == 0 && !hyphenated);
}

}  // namespace

TextTable::TextTable(std::vector<std::string> header) { rows_.push_back(std::move(header)); }

void TextTable::add_row(std::vector<std::string> cells) {
  cells.resize(rows_.front().size());
  rows_.push_back(std::move(cells));
}

std::string TextTable::render() const {
  std::vector<std::string> lines(rows_.size());
  for (std::size_t column = 0; column < rows_.front().size(); ++column) {
    std::size_t width = 0;
    bool figures = true;
    for (const auto& row : rows_) {
      width = std::max(width, columns_taken(row[column]));
      figures = figures && (&row == rows_.data() || reads_as_figure(row[column]));
    }
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const std::string& cell = rows_[row][column];
      const std::string padding(width - columns_taken(cell), ' ');
      lines[row] += (figures ? padding + cell : cell + padding) + "  ";
    }
  }
  for (std::string& line : lines) {
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return join(lines, "\n") + "\n";
}

std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr std::size_t width = 100;
  std::string folded;
  std::size_t used = 0;
  for (const std::string_view word : words(text)) {
    if (used > 0) {
      const bool fits = used + 1 + columns_taken(word) <= width;
      folded += fits ? " " : "\n" + std::string(indent);
      used = fits ? used + 1 : indent.size();
    }
    folded += word;
    used += columns_taken(word);
  }
  return folded + "\n";
}

std::string percent(double share, int decimals) {
  return fmt::format("{:.{}f}%", share * 100, decimals);
}

}  // namespace fabricast
