#include "api/commands/replay.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "api/run.hpp"
#include "base/json.hpp"
#include "tools/render/csv_writer.hpp"
#include "tools/render/text_table.hpp"
#include "tools/views/views.hpp"

namespace fabricast {
namespace {

constexpr int rows_at_once = 1000;

void print_table(const ReplayResult& result, std::ostream& out) {
  const CopySchedule& schedule = result.request.schedule;
  const auto& timings = result.replay.timings;
  const auto cells = [&](int row) -> std::vector<std::string> {
    const auto& task = schedule.graph.tasks()[row];
    const auto [src, dst] = schedule.pairs[task.path];
    return {std::string(schedule.ids[row]),
            std::to_string(src),
            std::to_string(dst),
            to_text(task.size),
            fmt::format("{:.2f}", in_us(timings[row].start)),
            fmt::format("{:.2f}", in_us(timings[row].finish))};
  };
  TextTable table({"id", "src", "dst", "size", "start (us)", "finish (us)"});
  for (int row = 0; row < std::ssize(timings); ++row) {
    table.make_room(cells(row));
  }
  out << table.render();
  for (int row = 0; row < std::ssize(timings); ++row) {
    out << printable(table.line(cells(row)));
  }
  out << '\n';
}

/// Each piece is written as a whole document, less what comes before and after its rows.
void print_rows(const ReplayResult& result, bool json, std::ostream& out) {
  const int count = static_cast<int>(result.replay.timings.size());
  for (int first = 0; first == 0 || first < count; first += rows_at_once) {
    const int end = std::min(count, first + rows_at_once);
    Value fields = result.fields_between(first, end);
    std::string text = json ? to_json(document_of(std::move(fields), result.warnings))
                            : printable(to_csv(fields.at("results")));
    if (json && end < count) {
      text.replace(text.rfind("\n  ]"), std::string::npos, ",\n");
    }
    const std::size_t opening = json ? text.find("\n  \"results\"") + 1 : 0;
    out << std::string_view(text).substr(first == 0 ? 0 : text.find('\n', opening) + 1);
  }
}

}  // namespace

void print_replay(const ReplayResult& result, const std::string& format, std::ostream& out) {
  if (format != "table") {
    print_rows(result, format == "json", out);
    return;
  }
  if (!result.request.summary) {
    print_table(result, out);
  }
  const Replay& replay = result.replay;
  const std::size_t count = replay.timings.size();
  out << printable(fmt::format(
      "{} transfer{} in {:.2f} us{}\n", count, count == 1 ? "" : "s", in_us(replay.time),
      replay.bottleneck.empty() ? "" : ", bottleneck " + replay.bottleneck));
}

}  // namespace fabricast
