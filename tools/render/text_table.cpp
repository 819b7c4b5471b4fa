#include "tools/render/text_table.hpp"

#include <algorithm>

#include <boost/locale/utf.hpp>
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

TextTable::TextTable(std::vector<std::string> header)
    : widths_(header.size()), figures_(header.size(), true) {
  std::ranges::transform(header, widths_.begin(), columns_taken);
  rows_.push_back(std::move(header));
}

void TextTable::make_room(const std::vector<std::string>& cells) {
  for (std::size_t index = 0; index < widths_.size(); ++index) {
    widths_[index] = std::max(widths_[index], columns_taken(cells[index]));
    figures_[index] = figures_[index] && reads_as_figure(cells[index]);
  }
}

void TextTable::add_row(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  make_room(cells);
  rows_.push_back(std::move(cells));
}

std::string TextTable::line(const std::vector<std::string>& cells) const {
  std::string text;
  for (std::size_t index = 0; index < widths_.size(); ++index) {
    const std::string padding(widths_[index] - columns_taken(cells[index]), ' ');
    text += (figures_[index] ? padding + cells[index] : cells[index] + padding) + "  ";
  }
  std::ranges::replace(text, '\n', ' ');
  return text.erase(text.find_last_not_of(' ') + 1) + "\n";
}

std::string TextTable::render() const {
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    text += line(row);
  }
  return text;
}

std::string cell_of(const Value& row, std::string_view field, std::string_view format) {
  const Value* value = row.find(field);
  if (value == nullptr || value->is(Value::Kind::null)) {
    return "";
  }
  return value->is(Value::Kind::number)
             ? fmt::format(fmt::runtime(format),
                           value->as_number() * (format.ends_with('%') ? 100 : 1))
             : fmt::format(fmt::runtime(format), value->as_text());
}

Column column(const std::string& heading, const std::string& field, const std::string& format) {
  return {heading, [=](const Value& row) { return cell_of(row, field, format); }};
}

std::string table_of(const Value& rows, const std::vector<Column>& columns) {
  std::vector<std::string> cells(columns.size());
  std::ranges::transform(columns, cells.begin(), &Column::heading);
  TextTable table(cells);
  for (const Value& row : rows.items()) {
    std::ranges::transform(columns, cells.begin(), [&](const Column& it) { return it.cell(row); });
    table.add_row(cells);
  }
  return table.render();
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const char* next = text.begin(); next != text.end();) {
    const char* const start = next;
    const auto code = boost::locale::utf::utf_traits<char>::decode(next, text.end());
    const bool control =
        (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0);
    if (control || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF) {
      safe += ' ';
      next = code > 0x10FFFF ? start + 1 : next;
    } else {
      safe.append(start, next);
    }
  }
  return safe;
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
