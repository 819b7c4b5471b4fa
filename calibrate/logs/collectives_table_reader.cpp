#include <algorithm>

#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"
#include "calibrate/measurements/tables/collectives_csv.hpp"

namespace fabricast {

bool is_collectives_table(std::string_view text) {
  // Title rows may stand above the header.
  constexpr std::size_t searched = 1 << 16;
  std::string opening = lower_case(text.substr(0, searched));
  std::replace_if(opening.begin(), opening.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  const auto lines = split(opening, '\n');
  return std::any_of(lines.begin(), lines.end(), [](std::string_view line) {
    return contains(line, "time_us") && contains(line, "bytes") && words(line, ",;\t|").size() > 1;
  });
}

void read_collectives_table(std::string_view text, Log& log) {
  for (const Sweep& sweep : read_sweeps(text, log.file, log.warnings)) {
    CollectiveRun run{.place = sweep.rows.front().place,
                      .operation = sweep.operation,
                      .ranks = static_cast<int>(sweep.gpus.size()),
                      .gpus = sweep.gpus};
    run.rows.reserve(sweep.rows.size());
    for (const TimedSize& row : sweep.rows) {
      run.rows.push_back({.size = row.size, .time = row.time, .printed_time = row.time});
    }
    log.runs.push_back(std::move(run));
  }
}

}  // namespace fabricast
