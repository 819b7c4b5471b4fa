#include <fmt/core.h>

#include "base/files.hpp"
#include "collectives/replay/replay.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/cli/trace_flag.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

Value result_rows(const CopySchedule& schedule, const Replay& replay) {
  Value rows = Value::list();
  for (int row = 0; row < std::ssize(replay.timings); ++row) {
    rows.push(Value::table({{"id", schedule.ids[row]},
                            {"start_us", in_us(replay.timings[row].start)},
                            {"finish_us", in_us(replay.timings[row].finish)}}));
  }
  return rows;
}

std::string result_table(const CopySchedule& schedule, const Replay& replay) {
  TextTable table({"id", "src", "dst", "size", "start (us)", "finish (us)"});
  for (int row = 0; row < std::ssize(replay.timings); ++row) {
    const auto& task = schedule.graph.tasks()[row];
    const auto [src, dst] = schedule.pairs[task.path];
    table.add_row({std::string(schedule.ids[row]), std::to_string(src), std::to_string(dst),
                   to_text(task.size), fmt::format("{:.2f}", in_us(replay.timings[row].start)),
                   fmt::format("{:.2f}", in_us(replay.timings[row].finish))});
  }
  return table.render() + "\n";
}

std::string summary_line(const Replay& replay) {
  const std::size_t count = replay.timings.size();
  return fmt::format("{} transfer{} in {:.2f} us{}\n", count, count == 1 ? "" : "s",
                     in_us(replay.time),
                     replay.bottleneck.empty() ? "" : ", bottleneck " + replay.bottleneck);
}

Output run(const Arguments& arguments) {
  const Fabric fabric(load_given_fabric(arguments));
  const std::string file = arguments.text("schedule");
  const CopySchedule schedule =
      parse_copy_schedule(read_text_file(file, gib(1)), file, fabric.gpu_count());
  const TraceFile trace_file(arguments);
  const Replay replay = replay_copies(schedule, fabric, trace_file.trace());

  Output output{.warnings = schedule.warnings};
  trace_file.save(output.warnings);
  output.fields.set("time_us", in_us(replay.time));
  // A row for each of a million transfers is built only in the form that is printed.
  if (!arguments.has("--summary")) {
    if (arguments.format() == "table") {
      output.text = result_table(schedule, replay);
    } else {
      output.fields.set("bottleneck", replay.bottleneck.empty() ? Value() : replay.bottleneck);
      output.fields.set("results", result_rows(schedule, replay));
    }
  }
  output.text += summary_line(replay);
  return output;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .summary = "Time your own schedule of GPU-to-GPU copies on a fabric",
          .examples = {"fabricast replay examples/schedule.csv --fabric dual-switch-144",
                       "fabricast replay examples/schedule.csv --fabric hgx-h100 --summary "
                       "--trace trace.json"},
          .flags = with_fabric_overrides(
              {{.name = "schedule",
                .value = "SCHEDULE.csv",
                .help = "Columns src, dst and bytes; optionally id, after and start_us",
                .required = true},
               fabric_flag(),
               {"--summary", "", "Print only the time of the last finish"},
               trace_flag()}),
          .run = run};
}

}  // namespace fabricast
