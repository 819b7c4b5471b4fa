#include "calibrate/logs/scanning.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace fabricast {
namespace {

constexpr auto npos = std::string_view::npos;
/// No tool's line comes near this, so the rest of a longer one is not worth splitting.
constexpr std::size_t longest_line = 1 << 16;

/// The length of the colour code or "[1,0]<stdout>:" that `text` starts with, or zero.
std::size_t markup_length(std::string_view text) {
  if (text.starts_with("\x1b[")) {
    return std::min(text.find_first_not_of("0123456789;?", 2), text.size() - 1) + 1;
  }
  if (!text.starts_with('[')) {
    return 0;
  }
  constexpr std::string_view tag_end = "]<stdout>:";
  constexpr std::size_t longest_tag = 128;
  const auto end = text.substr(0, longest_tag).find_first_of("[] ", 1);
  return end != npos && text.substr(end).starts_with(tag_end) ? end + tag_end.size() : 0;
}

bool separates(char c) { return c == ' ' || c == '\t' || c == '|' || c == '`' || c == '\r'; }

}  // namespace

std::string_view after(std::string_view text, std::string_view marker) {
  const auto at = text.find(marker);
  return at == npos ? std::string_view() : text.substr(at + marker.size());
}

std::string_view token_after(Tokens tokens, std::string_view label) {
  const auto at = std::find(tokens.begin(), tokens.end(), label);
  return tokens.end() - at < 2 ? std::string_view() : *(at + 1);
}

std::optional<double> to_whole(std::string_view token) {
  const bool digits =
      std::all_of(token.begin(), token.end(), [](char c) { return c >= '0' && c <= '9'; });
  return digits ? to_number(token) : std::nullopt;
}

std::optional<int> to_index(std::string_view token, const std::string& place) {
  constexpr int most_ranks = 1 << 20;
  if (!to_whole(token)) {
    return std::nullopt;
  }
  return parse_count(token, place, 0, most_ranks);
}

bool LineReader::next() {
  if (rest_.empty()) {
    return false;
  }
  const auto end = std::min(rest_.find('\n'), rest_.size());
  std::string_view raw = rest_.substr(0, std::min(end, longest_line));
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  ++number_;

  line_.clear();
  while (!raw.empty()) {
    const std::size_t markup = markup_length(raw);
    const auto plain =
        std::find_if(raw.begin() + 1, raw.end(), [](char c) { return c == '[' || c == '\x1b'; }) -
        raw.begin();
    if (markup == 0) {
      line_ += raw.substr(0, plain);
    }
    raw.remove_prefix(markup > 0 ? markup : plain);
  }

  tokens_.clear();
  for (auto at = line_.cbegin();
       (at = std::find_if_not(at, line_.cend(), separates)) != line_.cend();) {
    const auto stop = std::find_if(at, line_.cend(), separates);
    tokens_.emplace_back(at, stop);
    at = stop;
  }
  return true;
}

std::string LineReader::place() const { return fmt::format("{}:{}", file_, number_); }

std::vector<std::pair<std::string_view, std::string_view>> assignments_in(const LineReader& lines) {
  constexpr std::size_t longest_value = 512;
  const std::string_view line = lines.line();
  const auto has = [&](std::string_view part) { return contains(line, part); };
  std::vector<std::pair<std::string_view, std::string_view>> assignments;
  const bool in_shell = has("_perf") || has("p2pBandwidth") || has("nvbandwidth") || has("-x ") ||
                        has("export ") || trim(line).ends_with('\\') || lines.tokens().size() <= 2;
  if (!in_shell || !has("=")) {
    return assignments;
  }
  for (const std::string_view word : words(line, " \t\r'\";`")) {
    if (const auto equals = word.find('='); equals != npos) {
      const std::string_view rest =
          line.substr(word.data() - line.data() + equals + 1, longest_value);
      const bool quoted = rest.starts_with('"') || rest.starts_with('\'');
      const std::string_view value = rest.substr(quoted ? 1 : 0);
      assignments.emplace_back(word.substr(0, equals),
                               value.substr(0, value.find_first_of(quoted ? "'\"" : " \t\r'\";`")));
    }
  }
  return assignments;
}

std::size_t matrix_columns(const LineReader& lines) {
  const Tokens tokens = lines.tokens();
  const auto last = tokens.empty() ? std::nullopt : to_whole(tokens.back());
  if (!last || *last >= static_cast<double>(tokens.size())) {
    return 0;
  }
  const Tokens labels = tokens.last(static_cast<std::size_t>(*last) + 1);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (to_whole(labels[i]) != static_cast<double>(i)) {
      return 0;
    }
  }
  if (labels.size() > most_matrix_columns) {
    throw InputError(lines.place(), fmt::format("a matrix has more than the limit of {} columns",
                                                most_matrix_columns));
  }
  return labels.size();
}

std::optional<MatrixRow> matrix_row(const LineReader& lines, std::size_t row, std::size_t columns) {
  const std::string label = std::to_string(row);
  bool labelled = false;
  MatrixRow cells;
  for (const std::string_view token : lines.tokens()) {
    const auto figure = to_number(token);
    const bool missing = token == "N/A" || token == "inf" || token.ends_with("nan");
    if (!labelled || (!figure && !missing)) {
      labelled = token == label;
      cells.clear();
      continue;
    }
    cells.push_back(figure);
    if (cells.size() == columns) {
      for (const auto& cell : cells) {
        checked_figure(cell.value_or(0), lines.place());
      }
      return cells;
    }
  }
  return std::nullopt;
}

double checked_figure(double figure, const std::string& place) {
  constexpr double smallest = 1e-9;
  constexpr double largest = 1e15;
  if (figure != 0 && (figure < smallest || figure > largest)) {
    throw InputError(place, fmt::format("{} cannot be a measured size, time or rate; restore the "
                                        "tool's own output, or remove this line",
                                        figure));
  }
  return figure;
}

}  // namespace fabricast
