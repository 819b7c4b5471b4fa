#include "base/csv.hpp"

#include <charconv>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

/// A set of decimal marks.
using Marks = int;
constexpr Marks points = 1;
constexpr Marks commas = 2;

/// "Start us" is start_us.
bool names_column(std::string_view cell, std::string_view name) {
  return std::ranges::equal(cell, name, [](char a, char b) {
    return same_name(a == ' ' ? "_" : std::string(1, a), {&b, 1});
  });
}

/// The rows from the header on. Each line is tried with each separator, which also passes over a
/// spreadsheet's "sep=;".
CsvRows find_header(std::string_view text, const std::string& file,
                    const std::vector<std::string>& required) {
  const bool empty = trim(text).empty();
  std::vector<std::string> fewest_missing = required;
  std::string place = file;
  for (int line = 1; line <= 1000 && !text.empty(); ++line) {
    const std::string_view candidate = text.substr(0, text.find('\n'));
    std::pair<std::size_t, char> widest;
    for (const char separator : {',', ';', '\t'}) {
      CsvRows row{candidate, separator};
      row.next();
      auto missing = required;
      for (const std::string_view cell : row.cells) {
        std::erase_if(missing, [&](auto& name) { return names_column(cell, name); });
      }
      if (missing.empty() && row.cells.size() > widest.first) {
        widest = {row.cells.size(), separator};
      } else if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        place = fmt::format("{}:{}", file, line);
      }
    }
    if (widest.first > 0) {
      return {text, widest.second, line};
    }
    text.remove_prefix(std::min(candidate.size() + 1, text.size()));
  }
  const auto cause =
      empty ? "the file is empty" : "no column named " + join(fewest_missing, " or ");
  throw InputError(place, cause + "; the table needs a header row like " + join(required, ","));
}

/// A blank row, a comment, a Markdown fence, or the header again where two files were joined.
bool holds_no_data(const std::vector<std::string_view>& cells,
                   const std::vector<std::string>& header) {
  return std::ranges::all_of(cells, &std::string_view::empty) || cells[0].starts_with("# ") ||
         (cells.size() == 1 && cells[0].starts_with('#')) || cells[0].starts_with("```") ||
         std::ranges::equal(cells, header);
}

}  // namespace

bool CsvRows::next() {
  cells.clear();
  unquoted.resize(0);
  line = next_line++;
  const auto is_plain = [mark = separator](char c) { return c > '"' && c != mark; };
  for (bool more = !rest.empty(); more && cells.size() <= 20'000;) {
    // Most cells of a large table have no blank or quote, and need no more than this look.
    const auto* const stop = std::ranges::find_if_not(rest, is_plain);
    if (stop != rest.end() && (*stop == separator || *stop == '\n')) {
      rest.remove_prefix(cells.emplace_back(rest.begin(), stop).size());
    } else {
      cells.push_back(trim(take_cell()));
    }
    more = rest.starts_with(separator);
    rest.remove_prefix(rest.empty() ? 0 : 1);
  }
  return !cells.empty();
}

std::string_view CsvRows::take_cell() {
  while (rest.starts_with(' ')) {
    rest.remove_prefix(1);
  }
  std::string* quoted = rest.starts_with('"') ? &unquoted.emplace_back() : nullptr;
  while (rest.starts_with('"') && !quote_left_open) {
    const auto close = rest.find('"', 1);
    quote_left_open = close == std::string_view::npos;
    const std::string_view inside = rest.substr(1, quote_left_open ? 0 : close - 1);
    next_line += static_cast<int>(std::ranges::count(inside, '\n'));
    rest.remove_prefix(close + 1);
    quoted->append(inside).append(rest.starts_with('"') ? "\"" : "");
  }
  const auto ends_cell = [&](char c) { return c == separator || c == '\n'; };
  const std::string_view bare(rest.begin(), std::ranges::find_if(rest, ends_cell));
  rest.remove_prefix(bare.size());
  return quoted != nullptr ? quoted->append(bare) : bare;
}

CsvReader::CsvReader(std::string_view text, std::string file,
                     const std::vector<std::string>& required)
    : file_(std::move(file)), rows_(find_header(text, file_, required)) {
  rows_.next();
  header_.assign(rows_.cells.begin(), rows_.cells.end());
  body_ = rows_;
}

CsvReader::Column CsvReader::column(std::string_view name) const {
  const auto matches = [&](const std::string& cell) { return names_column(cell, name); };
  if (std::ranges::count_if(header_, matches) > 1) {
    throw InputError(fmt::format("{}:{}: two columns are named {}; keep one", file_, body_.line,
                                 in_quotes(name)));
  }
  const auto found = std::ranges::find_if(header_, matches);
  return found == header_.end() ? absent : static_cast<Column>(found - header_.begin());
}

bool CsvReader::next_row() {
  const auto& cells = rows_.cells;
  while (rows_.next() && holds_no_data(cells, header_)) {
    rows_.quote_left_open = false;
  }
  if (rows_.quote_left_open) {
    throw InputError(place(), "a quotation mark is never closed; close it or remove it");
  }
  for (std::size_t i = header_.size(); i < cells.size(); ++i) {
    if (!cells[i].empty()) {
      throw InputError(place(), fmt::format("the row has {} cells and the header {}; put quotes "
                                            "around a cell that holds the separator",
                                            cells.size(), header_.size()));
    }
  }
  return !cells.empty();
}

double CsvReader::number(Column column) const {
  const std::string_view cell = text(column);
  // Most numbers of a large table are whole, and those read several times faster.
  unsigned whole = 0;
  if (std::from_chars(cell.begin(), cell.end(), whole) == std::from_chars_result{cell.end()}) {
    return whole;
  }
  const auto point = to_grouped_number(cell, '.');
  const bool plain = point && rows_.separator == ',' && !contains(cell, ",");
  const auto comma = plain ? point : to_grouped_number(cell, ',');
  if (!point && !comma) {
    const std::string found = cell.empty() ? "an empty cell" : in_quotes(cell);
    throw InputError(place(column), "expected a number, not " + found);
  }
  const Marks mark = !point ? commas : !comma || point == comma ? points : decimal_mark(column);
  if (mark != points && mark != commas) {
    throw InputError(fmt::format(
        "{}: {} is ambiguous: it could be {} or {}; save the table without thousands separators",
        place(column), in_quotes(cell), *point, *comma));
  }
  return mark == points ? *point : *comma;
}

Marks CsvReader::decimal_mark(Column column) const {
  for (CsvRows rows = marks_.empty() ? body_ : CsvRows(); rows.next();) {
    marks_.resize(header_.size());
    for (std::size_t i = 0; i < std::min(header_.size(), rows.cells.size()); ++i) {
      const bool point = to_grouped_number(rows.cells[i], '.').has_value();
      const bool comma = to_grouped_number(rows.cells[i], ',').has_value();
      marks_[i] |= point == comma ? 0 : point ? points : commas;
    }
  }
  // Only a column named for a unit surely holds figures: GPUs "0,1" and version "2.27" are none.
  Marks of_figures = 0;
  Marks of_all = 0;
  for (std::size_t i = 0; i < header_.size(); ++i) {
    const std::string unit = lower_case(header_[i].substr(header_[i].find_last_of(" _-") + 1));
    of_figures |= unit == "s" || unit == "ms" || unit == "us" || unit == "bytes" ? marks_[i] : 0;
    of_all |= marks_[i];
  }
  const Marks by_comma = rows_.separator == ',' ? points : 0;
  const Marks by_tab = rows_.separator == '\t' && to_number(text(column)) ? points : 0;
  for (const Marks mark : {marks_[column], by_comma, of_figures, by_tab}) {
    if (mark == points || mark == commas) {
      return mark;
    }
  }
  warnings_.add(fmt::format("{}: {}: reading decimal {}, as other columns suggest", file_,
                            header_[column], of_all == points ? "points" : "commas"));
  return of_all;
}

std::string CsvReader::place(Column column) const {
  return fmt::format("{}:{}{}", file_, rows_.line,
                     column == absent ? "" : ": " + header_.at(column));
}

}  // namespace fabricast
