#include "collectives/replay/copy_schedule.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/csv.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace fabricast {
namespace {

constexpr double most_bytes = 1e15;
constexpr double latest_start_us = 1e12;
constexpr PathId no_path = -1;

class ScheduleReader {
 public:
  ScheduleReader(std::string_view text, const std::string& file, int gpu_count)
      : text_(text), file_(file), rows_(open()), paths_(gpu_count) {}

  CopySchedule read() && {
    warn_of_unknown_columns();
    // No row is shorter than "0,1,0", so a file of blank lines reserves little.
    const auto lines = std::min<std::size_t>(line_count(), text_.size() / 6);
    schedule_.graph.reserve(lines, after_ == CsvReader::absent ? 0 : 2 * lines);
    schedule_.ids.reserve(lines);
    for (int row = 0; rows_.next_row(); ++row) {
      read_row(row);
    }
    if (schedule_.graph.tasks().empty()) {
      schedule_.warnings.add(file_ + " has a header and no transfers");
    }
    schedule_.warnings.add(rows_.warnings());
    resolve_forward_references();
    refuse_cycles();
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] CsvReader open() const { return {text_, file_, {"src", "dst", "bytes"}}; }

  [[nodiscard]] std::size_t line_count() const {
    std::size_t count = 1;
    for (auto at = text_.find('\n'); at != std::string_view::npos; at = text_.find('\n', at + 1)) {
      ++count;
    }
    return count;
  }

  /// Reads the file again, which spares every row the cost of remembering its line.
  [[nodiscard]] std::string place_of(int row) const {
    CsvReader again = open();
    for (int passed = 0; passed <= row; ++passed) {
      again.next_row();
    }
    return again.place();
  }

  void warn_of_unknown_columns() {
    const auto& header = rows_.header();
    const auto known = {src_, dst_, bytes_, id_, after_, start_};
    for (CsvReader::Column column = 0; column < std::ssize(header); ++column) {
      if (!header[column].empty() && std::count(known.begin(), known.end(), column) == 0) {
        schedule_.warnings.add(
            fmt::format("{}: ignoring the {}", rows_.place(),
                        unknown_name("column", header[column],
                                     {"src", "dst", "bytes", "id", "after", "start_us"})));
      }
    }
  }

  void read_row(int row) {
    if (row == most_schedule_rows) {
      throw InputError(rows_.place(),
                       fmt::format("the schedule is longer than the limit of {} rows", row));
    }
    if (const std::string_view id = rows_.text(id_); id.empty()) {
      add_id(std::to_string(row));
    } else {
      add_id(id);
    }
    const Duration release =
        rows_.text(start_).empty() ? Duration() : microseconds(amount(start_, latest_start_us));
    schedule_.graph.add_task({path(), size(), release});
    for (std::string_view rest = rows_.text(after_); !rest.empty();) {
      const std::string_view name(rest.begin(), std::find(rest.begin(), rest.end(), ' '));
      if (const int prerequisite = schedule_.ids.find(name); prerequisite != IdTable::none) {
        schedule_.graph.add_dependency(row, prerequisite);
      } else {
        forward_references_.emplace_back(row, name);
      }
      rest = trim(rest.substr(name.size()));
    }
  }

  void add_id(std::string_view id) {
    if (!schedule_.ids.add(id)) {
      throw InputError(rows_.place(),
                       fmt::format("duplicate id {}, first used at {}; give each row its own",
                                   in_quotes(id), place_of(schedule_.ids.find(id))));
    }
  }

  [[nodiscard]] double amount(CsvReader::Column column, double highest) const {
    const double number = rows_.number(column);
    if (number < 0 || number > highest) {
      throw InputError(rows_.place(column), fmt::format("expected a number from 0 to {:g}, not {}",
                                                        highest, in_quotes(rows_.text(column))));
    }
    return number;
  }

  [[nodiscard]] Bytes size() const {
    const std::string_view cell = rows_.text(bytes_);
    const bool has_unit = !cell.empty() && cell.back() >= 'A';
    return has_unit ? parse_bytes(cell, rows_.place(bytes_)) : bytes(amount(bytes_, most_bytes));
  }

  /// "3" or "gpu3".
  [[nodiscard]] int gpu(CsvReader::Column column) const {
    const std::string_view cell = rows_.text(column);
    const bool is_named = cell.size() > 3 && same_name(cell.substr(0, 3), "gpu");
    const double index = is_named ? to_number(cell.substr(3)).value_or(-1) : rows_.number(column);
    if (index < 0 || index >= static_cast<int>(paths_.size()) || index != static_cast<int>(index)) {
      refuse_gpu(column);
    }
    return static_cast<int>(index);
  }

  [[noreturn]] void refuse_gpu(CsvReader::Column column) const {
    throw InputError(rows_.place(column),
                     fmt::format("the fabric has no GPU {}; its GPUs are 0 to {}",
                                 in_quotes(rows_.text(column)), paths_.size() - 1));
  }

  PathId path() {
    const int src = gpu(src_);
    const int dst = gpu(dst_);
    if (src == dst) {
      throw InputError(rows_.place(),
                       fmt::format("src and dst are both GPU {}, so the copy crosses no link; "
                                   "change one or remove the row",
                                   src));
    }
    auto& known = paths_[src];
    const auto found = std::lower_bound(known.begin(), known.end(), std::pair(dst, no_path));
    if (found != known.end() && found->first == dst) {
      return found->second;
    }
    schedule_.pairs.push_back({src, dst});
    return known.emplace(found, dst, static_cast<PathId>(schedule_.pairs.size()) - 1)->second;
  }

  void resolve_forward_references() {
    for (const auto& [row, name] : forward_references_) {
      int prerequisite = schedule_.ids.find(name);
      if (prerequisite == IdTable::none) {
        // Data-frame libraries write a column of whole numbers as "7.0" if it has gaps.
        prerequisite = schedule_.ids.find(name.ends_with(".0") ? name.substr(0, name.size() - 2)
                                                               : name + ".0");
      }
      if (prerequisite == IdTable::none) {
        throw InputError(place_of(row),
                         fmt::format("after: unknown id {}; name ids from the id column, separated "
                                     "by spaces",
                                     in_quotes(name)));
      }
      schedule_.graph.add_dependency(row, prerequisite);
    }
  }

  void refuse_cycles() const {
    constexpr std::size_t most_shown = 8;
    const std::vector<int> cycle = schedule_.graph.find_cycle();
    if (cycle.empty()) {
      return;
    }
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(cycle.size(), most_shown + 1); ++i) {
      names.push_back(i < most_shown ? in_quotes(schedule_.ids[cycle[i]]) : "...");
    }
    throw InputError(place_of(cycle.front()),
                     fmt::format("a cycle can never start: {} after {}; remove one of these from "
                                 "its after column",
                                 join(names, " after "), names.front()));
  }

  std::string_view text_;
  std::string file_;
  CsvReader rows_;
  CsvReader::Column src_ = rows_.column("src");
  CsvReader::Column dst_ = rows_.column("dst");
  CsvReader::Column bytes_ = rows_.column("bytes");
  CsvReader::Column id_ = rows_.column("id");
  CsvReader::Column after_ = rows_.column("after");
  CsvReader::Column start_ = rows_.column("start_us");
  /// For each source, its destinations so far in order, with their paths.
  std::vector<std::vector<std::pair<int, PathId>>> paths_;
  std::vector<std::pair<int, std::string>> forward_references_;
  CopySchedule schedule_;
};

}  // namespace

CopySchedule parse_copy_schedule(std::string_view text, const std::string& file, int gpu_count) {
  return ScheduleReader(text, file, gpu_count).read();
}

}  // namespace fabricast
