#include "calibrate/logs/nccl/table.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool is_type(std::string_view token) {
  static constexpr std::array<std::string_view, 10> stems{"float",  "double", "half", "int", "uint",
                                                          "bfloat", "bf16",   "char", "fp8", "f8"};
  return std::any_of(stems.begin(), stems.end(),
                     [&](std::string_view stem) { return token.starts_with(stem); });
}

bool is_bandwidth(std::string_view token) {
  return token.size() > 3 && token[token.size() - 3] == '.' && to_number(token);
}

bool is_timestamp(std::string_view token) {
  return token.find_first_not_of("0123456789-:T.Z") == std::string_view::npos &&
         (std::count(token.begin(), token.end(), '-') == 2 ||
          std::count(token.begin(), token.end(), ':') == 2);
}

/// The tokens from the first that begins three in a row which pass `test`; else none.
template <class Test>
Tokens from_triple(Tokens tokens, Test test) {
  for (; tokens.size() >= 3 && tokens[0] != "NCCL"; tokens = tokens.subspan(1)) {
    if (test(tokens[0], tokens[1], tokens[2])) {
      return tokens;
    }
  }
  return {};
}

Tokens from_size(Tokens tokens) {
  return from_triple(tokens, [](auto size, auto count, auto type) {
    return to_whole(size) && to_whole(count) && is_type(type);
  });
}

Tokens from_time(Tokens tokens) {
  return from_triple(tokens, [](auto time, auto algbw, auto busbw) {
    return is_bandwidth(algbw) && is_bandwidth(busbw) && to_number(time);
  });
}

/// Without a header, a root shows by leaving room for a time before the two bandwidths.
bool shows_root(Tokens cells) {
  return !cells.empty() && (cells[0].starts_with("-1") ||
                            (cells.size() > 3 && to_whole(cells[0]) && is_bandwidth(cells[3])));
}

}  // namespace

std::optional<NcclTable> NcclTable::from_header(Tokens tokens) {
  const auto type = std::find(tokens.begin(), tokens.end(), "type");
  const auto time = std::find_if(type, tokens.end(), [](std::string_view name) {
    return name == "time" || name == "cputime";
  });
  if (type - tokens.begin() < 2 || std::find(time, tokens.end(), "algbw") == tokens.end()) {
    return std::nullopt;
  }
  NcclTable table;
  table.leading_.emplace(type + 1, time);
  table.figures_.assign(time, tokens.end());
  std::erase(*table.leading_, "timestamp");
  std::erase(table.figures_, "timestamp");
  table.launch_only_ = *time == "cputime";
  // The 2017 layout.
  if (*(type - 1) == "N") {
    table.time_unit_ = milliseconds(1);
  }
  return table;
}

bool NcclTable::starts_row(Tokens tokens) { return !from_size(tokens).empty(); }

std::optional<NcclRow> NcclTable::read(const LineReader& lines) {
  const Tokens start = from_size(lines.tokens());
  const Tokens tokens = start.empty() && open_row_ ? from_time(lines.tokens()) : start;
  if (tokens.empty()) {
    return std::nullopt;
  }
  std::vector<std::string_view> cells(tokens.begin(), tokens.end());
  std::erase_if(cells, is_timestamp);
  return close_row(start.empty() ? Tokens(cells) : open_row(cells, lines), lines);
}

Tokens NcclTable::open_row(Tokens cells, const LineReader& lines) {
  open_row_ = NcclRow{.size = bytes(checked_figure(*to_whole(cells[0]), lines.place()))};
  cells = cells.subspan(3);
  static const std::vector<std::string> usual{"redop", "root"};
  for (const std::string& name : leading_ ? *leading_ : usual) {
    if (cells.empty()) {
      break;
    }
    const std::string_view cell = cells[0];
    if (name == "redop" || name == "op") {
      // Old all-to-all leaves this cell blank.
      if (std::isalpha(static_cast<unsigned char>(cell[0])) == 0) {
        continue;
      }
      open_row_->reduces = !cell.starts_with("none");
    } else if (name == "root") {
      if (!leading_ && !shows_root(cells)) {
        continue;
      }
      open_row_->rooted = cell[0] != '-';
    }
    cells = cells.subspan(1);
  }
  return cells;
}

std::optional<NcclRow> NcclTable::close_row(Tokens cells, const LineReader& lines) {
  NcclRow row = *open_row_;
  std::optional<double> algbw;
  bool checked = false;
  for (std::size_t i = 0; i < std::min(cells.size(), figures_.size()); ++i) {
    const std::string& name = figures_[i];
    const auto figure = to_number(cells[i]);
    if (name == "#wrong" || name == "error" || name == "res") {
      row.in_place_unchecked = checked && cells[i] == "N/A";
      checked = figure.has_value();
    }
    if (!figure) {
      continue;
    }
    if (i == 0) {
      row.time = time_unit_ * checked_figure(*figure, lines.place());
      row.time_rounded = contains(cells[i], "e");
    } else if (name == "algbw" && !algbw) {
      algbw = figure;
    } else if (name == "busbw" && row.busbw == Rate()) {
      row.busbw = gb_per_s(*figure);
    } else if (name == "#wrong") {
      row.wrong = std::max(row.wrong.value_or(0), *figure);
    }
  }
  // A bandwidth behind it shows that the time was not cut short.
  if (!algbw || !to_number(cells[0])) {
    return std::nullopt;
  }
  open_row_.reset();
  row.algbw = gb_per_s(*algbw);
  return row.time > Duration() ? std::optional(row) : std::nullopt;
}

}  // namespace fabricast
