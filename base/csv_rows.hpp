#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace fabricast {

/// Cuts text into rows of trimmed cells.
class CsvRows {
 public:
  CsvRows() = default;
  CsvRows(std::string_view text, char separator, int first_line)
      : rest_(text), separator_(separator), next_line_(first_line) {}

  bool next() {
    cells_.clear();
    if (!unescaped_.empty()) {
      unescaped_.clear();
    }
    line_ = next_line_++;
    for (bool more = !rest_.empty() && take_bare_cells(); more && cells_.size() <= most_columns;) {
      cells_.emplace_back(trim(take_cell()));
      more = rest_.starts_with(separator_);
      rest_.remove_prefix(rest_.empty() ? 0 : 1);
    }
    return !cells_.empty();
  }

  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool quote_left_open() const { return quote_left_open_; }
  /// The rows after this one.
  [[nodiscard]] CsvRows following() const { return {rest_, separator_, next_line_}; }

 private:
  static constexpr std::size_t most_columns = 20'000;

  /// The quick way, for as long as cells have no quotes and no blanks at their ends. False if the
  /// row has no other cells.
  bool take_bare_cells() {
    const char separator = separator_;
    const char* start = rest_.data();
    const char* const end = start + rest_.size();
    bool more = true;
    while (more && cells_.size() < most_columns) {
      const char* stop = start;
      while (stop != end && *stop != separator && *stop != '\n') {
        ++stop;
      }
      if (stop == end || (stop != start && (*start <= '"' || stop[-1] <= ' '))) {
        break;
      }
      cells_.emplace_back(start, stop);
      more = *stop == separator;
      start = stop + 1;
    }
    rest_ = {start, end};
    return more;
  }

  std::string_view take_plain() {
    std::size_t length = 0;
    while (length < rest_.size() && rest_[length] != separator_ && rest_[length] != '\n') {
      ++length;
    }
    const std::string_view cell = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return cell;
  }

  std::string_view take_cell() {
    while (rest_.starts_with(' ')) {
      rest_.remove_prefix(1);
    }
    if (!rest_.starts_with('"')) {
      return take_plain();
    }
    std::string& cell = unescaped_.emplace_back();
    while (rest_.starts_with('"')) {
      const auto close = rest_.find('"', 1);
      if (close == std::string_view::npos) {
        quote_left_open_ = true;
        return take_plain();
      }
      cell += rest_.substr(1, close - 1);
      rest_.remove_prefix(close + 1);
      cell += rest_.starts_with('"') ? "\"" : "";
    }
    next_line_ += static_cast<int>(std::count(cell.begin(), cell.end(), '\n'));
    return cell += take_plain();
  }

  std::string_view rest_;
  char separator_ = ',';
  int line_ = 0;
  int next_line_ = 1;
  bool quote_left_open_ = false;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
};

}  // namespace fabricast
