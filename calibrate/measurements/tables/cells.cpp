#include "calibrate/measurements/tables/cells.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_rows = 200'000;
constexpr double smallest_figure = 1e-9;
constexpr double largest_figure = 1e15;
constexpr int largest_count = 100'000'000;
/// Tables carry these for people, and no score depends on them.
constexpr std::array descriptive_columns{"source",  "note",           "notes",     "comment",
                                         "routing", "both_ways_gb_s", "latency_us"};

}  // namespace

Cells::Cells(std::string_view text, const std::string& file,
             const std::vector<std::string>& required, Warnings* warnings)
    : file_(file), csv_(text, file, required), warnings_(warnings) {}

CsvReader::Column Cells::find(std::string_view column) const {
  if (!asked_for_.contains(column)) {
    asked_for_.emplace(column);
  }
  return csv_.column(column);
}

void Cells::warn_of_unused_columns() const {
  std::set<CsvReader::Column> known;
  std::vector<std::string> absent;
  for (const std::string& name : asked_for_) {
    known.insert(csv_.column(name));
    if (csv_.column(name) == CsvReader::absent) {
      absent.push_back(name);
    }
  }
  const std::vector<std::string>& header = csv_.header();
  for (CsvReader::Column column = 0; column < std::ssize(header); ++column) {
    const auto is_named = [&](std::string_view name) { return same_name(name, header[column]); };
    if (!known.contains(column) && !header[column].empty() &&
        std::ranges::none_of(descriptive_columns, is_named)) {
      warnings_->add(fmt::format("{}: ignoring the {}", file_,
                                 unknown_name("column", header[column], absent)));
    }
  }
}

bool Cells::next_row() {
  if (!csv_.next_row()) {
    if (rows_ == 0) {
      throw InputError(file_, "the table has no rows below its header; add some, or remove it");
    }
    if (warnings_ != nullptr) {
      warn_of_unused_columns();
      warnings_->add(csv_.warnings());
    }
    return false;
  }
  if (++rows_ > most_rows) {
    throw InputError(place(), fmt::format("the table has more than the limit of {} rows; split it "
                                          "over several folders",
                                          most_rows));
  }
  return true;
}

std::string Cells::place(std::string_view column) const {
  return fmt::format("{}: {}", place(), column);
}

std::string Cells::text(std::string_view column) const {
  return std::string(csv_.text(find(column)));
}

double Cells::positive(std::string_view column) const {
  const double figure = csv_.number(find(column));
  if (figure < smallest_figure || figure > largest_figure) {
    throw InputError(place(column), fmt::format("expected a figure above zero and below {:g}, "
                                                "not {}",
                                                largest_figure, in_quotes(text(column))));
  }
  return figure;
}

std::optional<double> Cells::reported(std::string_view column) const {
  const std::string cell = lower_case(text(column));
  if (cell.empty() || cell == "-" || cell == "n/a" || cell == "na" || cell == "nan") {
    return std::nullopt;
  }
  return positive(column);
}

int Cells::count(std::string_view column, int lowest) const {
  const double figure = csv_.number(find(column));
  if (figure < lowest || figure > largest_count || figure != std::floor(figure)) {
    throw InputError(place(column), fmt::format("expected a whole number from {} to {}, not {}",
                                                lowest, largest_count, in_quotes(text(column))));
  }
  return static_cast<int>(figure);
}

Bytes Cells::size(std::string_view column) const {
  const std::string cell = text(column);
  const bool has_unit = !cell.empty() && std::isalpha(static_cast<unsigned char>(cell.back())) != 0;
  return parse_bytes(has_unit ? cell : fmt::format("{}", csv_.number(find(column))), place(column));
}

GpuList Cells::gpus(std::string_view column) const {
  const std::string cell = text(column);
  return cell.empty() ? GpuList() : parse_gpu_list(cell, place(column));
}

std::vector<std::string> Cells::overrides(std::string_view column) const {
  const std::string cell = text(column);
  std::vector<std::string> overrides;
  for (const std::string_view word : words(cell)) {
    if (word.find('=') != std::string_view::npos) {
      overrides.emplace_back(word);
    } else if (overrides.empty()) {
      throw InputError(place(column),
                       "expected overrides like pcie.p2p=false, not " + in_quotes(cell));
    } else {
      overrides.back().append(" ").append(word);
    }
  }
  return overrides;
}

Value Cells::columns(const std::vector<std::string>& names) const {
  Value table = Value::table();
  for (const std::string& name : names) {
    const std::string cell = text(name);
    const std::optional<double> number = to_number(cell);
    table.append(name, number ? Value(*number) : Value(cell));
  }
  return table;
}

}  // namespace fabricast
