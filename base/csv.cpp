#include "base/csv.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

#include <fmt/core.h>

#include "base/csv_numbers.hpp"
#include "base/csv_rows.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr int most_title_rows = 1000;

/// Up to nine digits and nothing else.
inline std::optional<std::uint32_t> to_digits(std::string_view text) {
  std::uint32_t whole = 0;
  for (const char letter : text) {
    const auto digit = static_cast<std::uint32_t>(letter - '0');
    if (digit > 9) {
      return std::nullopt;
    }
    whole = 10 * whole + digit;
  }
  return text.empty() || text.size() > 9 ? std::nullopt : std::optional(whole);
}

/// "Start us" is start_us.
bool names_column(std::string_view cell, std::string_view name) {
  return cell.size() == name.size() &&
         std::equal(cell.begin(), cell.end(), name.begin(), [](char a, char b) {
           return (a == ' ' && b == '_') || same_name({&a, 1}, {&b, 1});
         });
}

std::vector<std::string> missing_from(const std::vector<std::string_view>& cells,
                                      std::vector<std::string> required) {
  std::erase_if(required, [&](const std::string& name) {
    return std::any_of(cells.begin(), cells.end(),
                       [&](std::string_view cell) { return names_column(cell, name); });
  });
  return required;
}

/// The rows from the header on. Each line is tried with each separator, which also passes over a
/// spreadsheet's "sep=;".
CsvRows find_header(std::string_view text, const std::string& file,
                    const std::vector<std::string>& required) {
  if (trim(text).empty()) {
    throw InputError(file, fmt::format("the file is empty; it needs a header row like '{}'",
                                       join(required, ",")));
  }
  std::vector<std::string> fewest_missing = required;
  std::string place = file;
  for (int line = 1; line <= most_title_rows && !text.empty(); ++line) {
    const std::string_view candidate = text.substr(0, text.find('\n'));
    std::optional<char> best;
    std::size_t most_cells = 0;
    for (const char separator : {',', ';', '\t'}) {
      CsvRows row(candidate, separator, line);
      row.next();
      auto missing = missing_from(row.cells(), required);
      if (missing.empty() && row.cells().size() > most_cells) {
        most_cells = row.cells().size();
        best = separator;
      } else if (missing.size() < fewest_missing.size()) {
        fewest_missing = std::move(missing);
        place = fmt::format("{}:{}", file, line);
      }
    }
    if (best) {
      return {text, *best, line};
    }
    text.remove_prefix(std::min(candidate.size() + 1, text.size()));
  }
  throw InputError(place, fmt::format("no column named {}; the table needs a header row like '{}', "
                                      "separated by commas, semicolons or tabs",
                                      join(fewest_missing, " or "), join(required, ",")));
}

/// Which decimal marks some numbers can only be read with.
struct Evidence {
  bool point = false;
  bool comma = false;

  [[nodiscard]] bool decides() const { return point != comma; }
};

/// For each column, and last for the whole table.
std::vector<Evidence> gather_evidence(CsvRows rows, std::size_t columns) {
  std::vector<Evidence> found(columns + 1);
  while (rows.next()) {
    for (std::size_t i = 0; i < std::min(columns, rows.cells().size()); ++i) {
      if (rows.cells()[i].find_first_of(".,") != std::string_view::npos) {
        const auto [point, comma] = read_both_ways(rows.cells()[i]);
        for (Evidence* evidence : {&found[i], &found.back()}) {
          evidence->point |= point && !comma;
          evidence->comma |= comma && !point;
        }
      }
    }
  }
  return found;
}

}  // namespace

struct CsvReader::State {
  std::string file;
  std::vector<std::string> header;
  int header_line = 0;
  CsvRows body;
  CsvRows rows;
  /// Gathered when the first ambiguous number is met.
  std::vector<Evidence> evidence;

  /// Empty if nothing tells.
  std::optional<bool> has_decimal_commas(Column column) {
    if (evidence.empty()) {
      evidence = gather_evidence(body, header.size());
    }
    if (evidence[column].decides()) {
      return evidence[column].comma;
    }
    if (rows.separator() == ',') {
      return false;
    }
    return evidence.back().decides() ? std::optional(evidence.back().comma) : std::nullopt;
  }

  /// A blank row, a comment, a Markdown fence, or the header again where two files were joined.
  [[nodiscard]] bool holds_no_data() const {
    const auto& cells = rows.cells();
    return std::all_of(cells.begin(), cells.end(), [](auto cell) { return cell.empty(); }) ||
           cells.front().starts_with("# ") ||
           (cells.size() == 1 &&
            (cells.front().starts_with('#') || cells.front().starts_with("```"))) ||
           std::equal(cells.begin(), cells.end(), header.begin(), header.end());
  }
};

CsvReader::CsvReader(std::string_view text, std::string file,
                     const std::vector<std::string>& required)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.rows = find_header(text, file, required);
  state.file = std::move(file);
  state.rows.next();
  state.header.assign(state.rows.cells().begin(), state.rows.cells().end());
  state.header_line = state.rows.line();
  state.body = state.rows.following();
}

CsvReader::~CsvReader() = default;

const std::vector<std::string>& CsvReader::header() const { return state_->header; }

CsvReader::Column CsvReader::column(std::string_view name) const {
  const auto& names = state_->header;
  const auto matches = [&](const std::string& cell) { return names_column(cell, name); };
  const auto found = std::find_if(names.begin(), names.end(), matches);
  if (found == names.end()) {
    return absent;
  }
  if (std::any_of(found + 1, names.end(), matches)) {
    throw InputError(fmt::format("{}:{}", state_->file, state_->header_line),
                     fmt::format("two columns are named {}; keep one", in_quotes(name)));
  }
  return static_cast<Column>(found - names.begin());
}

bool CsvReader::next_row() {
  CsvRows& rows = state_->rows;
  do {
    if (!rows.next()) {
      return false;
    }
  } while (state_->holds_no_data());
  if (rows.quote_left_open()) {
    throw InputError(place(), "a quotation mark is never closed; close it or remove it");
  }
  const auto& cells = rows.cells();
  for (std::size_t i = state_->header.size(); i < cells.size(); ++i) {
    if (!cells[i].empty()) {
      throw InputError(place(), fmt::format("the row has {} cells and the header {}; put quotes "
                                            "around a cell that holds the separator",
                                            cells.size(), state_->header.size()));
    }
  }
  return true;
}

std::string_view CsvReader::text(Column column) const {
  const auto& cells = state_->rows.cells();
  return column >= 0 && column < std::ssize(cells) ? cells[column] : std::string_view();
}

double CsvReader::number(Column column) const {
  // Most numbers of a large table are whole, and those read several times faster.
  const std::optional<std::uint32_t> whole = to_digits(text(column));
  return whole ? *whole : number_with_marks(column);
}

double CsvReader::number_with_marks(Column column) const {
  const std::string_view cell = text(column);
  const char separator = state_->rows.separator();
  if (const auto plain = to_number(cell);
      plain && (separator == ',' || cell.find('.') == std::string_view::npos)) {
    return *plain;
  }
  const auto [point, comma] = read_both_ways(cell);
  if (!point && !comma) {
    throw InputError(place(column), cell.empty() ? "the cell is empty; it needs a number"
                                                 : "expected a number, not " + in_quotes(cell));
  }
  if (!point || !comma || *point == *comma) {
    return point ? *point : *comma;
  }
  if (const auto commas = state_->has_decimal_commas(column)) {
    return *commas ? *comma : *point;
  }
  if (separator == '\t' && to_number(cell)) {
    return *point;
  }
  throw InputError(place(column),
                   fmt::format("{} is ambiguous: it could be {} or {}; save the table without "
                               "thousands separators, or with commas between its columns",
                               in_quotes(cell), *point, *comma));
}

std::string CsvReader::place(Column column) const {
  const std::string line = fmt::format("{}:{}", state_->file, state_->rows.line());
  return column == absent ? line : fmt::format("{}: {}", line, state_->header.at(column));
}

}  // namespace fabricast
