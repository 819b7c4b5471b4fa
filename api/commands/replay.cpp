#include "api/commands/replay.hpp"

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "base/files.hpp"

namespace fabricast {
namespace {

ReplayRequest read_request(const Arguments& arguments) {
  const Fabric fabric(given_fabric(arguments));
  const std::string file = *arguments.text("schedule");
  return {.fabric = fabric,
          .schedule = parse_copy_schedule(read_text_file(file, gib(1)), file, fabric.gpu_count()),
          .summary = arguments.has("--summary"),
          .trace_file = arguments.text("--trace")};
}

}  // namespace

ReplayResult::ReplayResult(ReplayRequest given) : request(std::move(given)) {
  const TraceFile trace(request.trace_file);
  replay = replay_copies(request.schedule, request.fabric, trace.trace());
  warnings = request.fabric.spec().warnings;
  warnings.add(request.schedule.warnings);
  trace.add_to(*this);
  repeatable = replay.timings.size() <= 10'000;
}

Value ReplayResult::fields() const {
  return request.summary ? Value::table({{"time_us", in_us(replay.time)}})
                         : fields_between(0, static_cast<int>(replay.timings.size()));
}

Value ReplayResult::fields_between(int first, int end) const {
  Value all = Value::table(
      {{"time_us", in_us(replay.time)}, {"bottleneck", unless_empty(replay.bottleneck)}});
  Value& transfers = all.set("results", Value::list());
  for (int row = first; row < end; ++row) {
    transfers.push(Value::table({{"id", request.schedule.ids[row]},
                                 {"start_us", in_us(replay.timings[row].start)},
                                 {"finish_us", in_us(replay.timings[row].finish)}}));
  }
  return all;
}

Command replay_command() {
  return {.name = "replay",
          .summary = "Time your own schedule of GPU-to-GPU copies on a fabric",
          .examples = {"fabricast replay examples/schedule.csv --fabric dual-switch-144",
                       "fabricast replay examples/schedule.csv --fabric hgx-h100 --summary "
                       "--trace trace.json"},
          .flags = with_fabric_overrides(
              {{"schedule", "SCHEDULE.csv",
                "Columns src, dst and bytes; optionally id, after and start_us", true},
               fabric_flag(),
               {"--summary", "", "Print only the time of the last finish"},
               trace_flag()}),
          .unused_tables = {"serving", "cost", "collectives"},
          .run = answer<ReplayResult, read_request>};
}

}  // namespace fabricast
