#include "api/commands/inspect.hpp"

#include <fmt/core.h>

#include "api/fields.hpp"
#include "base/files.hpp"
#include "scenarios/workloads/models/model_config.hpp"

namespace fabricast {
namespace {

InspectRequest read_request(const Arguments& arguments) { return {*arguments.text("FILE")}; }

std::variant<Log, Model, TopologyDump, RequestLog> read_any(const std::string& file) {
  if (is_folder(file)) {
    return load_model(file + "/", "FILE");
  }
  const std::string text = read_text_file(file);
  if (is_request_log(text)) {
    return read_request_log(text, file);
  }
  if (detect_log_kind(text)) {
    return read_log(text, file);
  }
  if (const auto dump = detect_dump(text)) {
    return TopologyDump{*dump, read_dump(*dump, text, file)};
  }
  if (is_model_config(text)) {
    return read_model_config(text, file);
  }
  throw InputError(file,
                   "cannot tell what this is; expected the output of nccl-tests, "
                   "p2pBandwidthLatencyTest, nvbandwidth, fabricast-probe, a serving benchmark, "
                   "'nvidia-smi topo -m', 'rocm-smi --showtopo' or lspci, "
                   "the XML of NCCL or hwloc, a table with the columns op, bytes and time_us, a "
                   "request log or a "
                   "Hugging Face config.json");
}

/// Undoes the rounding error of converting to seconds and back, so that 50.0 stays 50.0.
double as_printed(Duration time) { return std::stod(fmt::format("{:.12g}", in_us(time))); }

Value operation_field(const CollectiveRun& run) {
  if (run.operation) {
    return operation_names(*run.operation);
  }
  return unless_empty(run.other_operation);
}

Value row_fields(const CollectiveRow& row) {
  return Value::table({{"bytes", in_bytes(row.size)},
                       {"time_us", as_printed(row.printed_time)},
                       {"wrong", row.wrong}});
}

Value table_of_texts(const std::map<std::string, std::string>& texts) {
  Value table = Value::table();
  for (const auto& [key, text] : texts) {
    table.append(key, text);
  }
  return table;
}

Value run_fields(const CollectiveRun& run) {
  const CollectiveSettings& settings = run.settings;
  Value fields =
      Value::table({{"op", operation_field(run)},
                    {"possible_ops", list_of(run.candidates, operation_names)},
                    {"ranks", if_positive(run.ranks)},
                    {"groups", run.groups},
                    {"hosts", run.hosts},
                    {"nccl_version", settings.version ? to_text(*settings.version) : Value()},
                    {"launch", settings.launch ? launch_names(*settings.launch) : Value()},
                    {"transports", run.transports},
                    {"environment", table_of_texts(run.environment)},
                    {"validation_failed", run.validation_failed},
                    {"complete", run.complete}});
  fields.append("rows", list_of(run.rows, row_fields));
  return fields;
}

Value served_figures(const ServingRun& run) {
  const auto in_printed_ms = [](std::optional<Duration> time) {
    return time ? Value(as_printed(*time / 1000)) : Value();
  };
  return Value::table({{"output_tok_s", run.output_tok_s},
                       {"ttft_ms", in_printed_ms(run.ttft)},
                       {"tpot_ms", in_printed_ms(run.tpot)},
                       {"requests", run.requests},
                       {"mean_input", run.mean_input},
                       {"mean_output", run.mean_output},
                       {"concurrency", run.concurrency},
                       {"rate", run.requests_per_s},
                       {"acceptance_length", run.acceptance_length}});
}

Value link_fields(const ObservedLink& link) {
  return Value::table({{"bus_id", link.bus_id},
                       {"gpus", link.gpus},
                       {"generation", if_positive(link.generation)},
                       {"lanes", if_positive(link.lanes)},
                       {"capable_generation", if_positive(link.capable_generation)},
                       {"capable_lanes", if_positive(link.capable_lanes)},
                       {"acs", link.acs}});
}

Value matrix_fields(const Matrix& matrix) {
  return Value::table({{"name", matrix.name}, {"unit", matrix.unit}, {"values", matrix.values}});
}

/// One row for each size of a sweep and each cell of a matrix.
Value csv_rows(const Log& log) {
  Value rows = Value::list();
  for (const CollectiveRun& run : log.runs) {
    for (const CollectiveRow& row : run.rows) {
      rows.push(Value::table({{"run", &run - log.runs.data()},
                              {"op", operation_field(run)},
                              {"ranks", if_positive(run.ranks)},
                              {"bytes", in_bytes(row.size)},
                              {"time_us", as_printed(row.printed_time)}}));
    }
  }
  for (const ServingRun& run : log.served) {
    rows.push(served_figures(run));
  }
  for (const Matrix& matrix : log.matrices) {
    for (std::size_t row = 0; row < matrix.values.size(); ++row) {
      for (std::size_t column = 0; column < matrix.values[row].size(); ++column) {
        rows.push(Value::table({{"matrix", matrix.name},
                                {"unit", matrix.unit},
                                {"row", row},
                                {"column", column},
                                {"value", matrix.values[row][column]}}));
      }
    }
  }
  return rows;
}

Value fields_of(const Log& log) {
  Value fields = Value::table({{"kind", log_kind_names(log.kind)},
                               {"gpus", if_positive(log.gpu_count)},
                               {"gpu_names", log.gpu_names},
                               {"hosts", log.hosts},
                               {"simulated", log.simulated},
                               {"peer_access", log.peer_access.empty() ? Value() : log.peer_access},
                               {"waived", log.waived},
                               {"links", list_of(log.links, link_fields)}});
  Value& runs = fields.append("runs", list_of(log.runs, run_fields));
  for (const ServingRun& run : log.served) {
    runs.push(served_figures(run));
    runs.last().append("flags", table_of_texts(run.flags));
    runs.last().append("serving", table_of_texts(run.settings));
  }
  fields.append("matrices", list_of(log.matrices, matrix_fields));
  return fields;
}

Value fields_of(const Model& model) {
  Value fields = Value::table({{"kind", "model-config"}});
  add_fields(fields, describe(model));
  return fields;
}

Value fields_of(const RequestLog& log) {
  static constexpr std::array kinds{"request-log", "azure-trace", "mooncake-trace"};
  return Value::table({{"kind", kinds.at(static_cast<std::size_t>(log.kind))},
                       {"requests", log.requests.size()},
                       {"mean_input", log.mean_input},
                       {"mean_output", log.mean_output},
                       {"duration_s", in_seconds(log.duration())}});
}

Value fields_of(const TopologyDump& dump) {
  int nvlinks = 0;
  for (const NvlinkEdge& edge : dump.machine.nvlinks) {
    nvlinks += edge.links;
  }
  for (const DetectedGpu& gpu : dump.machine.gpus) {
    nvlinks += gpu.nvswitch_links;
  }
  return Value::table({{"kind", dump_kind_names(dump.kind)},
                       {"gpus", dump.machine.gpus.size()},
                       {"switches", dump.machine.switches.size()},
                       {"total_nvlinks", nvlinks}});
}

}  // namespace

InspectResult::InspectResult(InspectRequest given)
    : request(std::move(given)), content(read_any(request.file)) {
  if (const Log* log = std::get_if<Log>(&content)) {
    warnings = log->warnings;
    for (const std::string& failed : log->failures) {
      warnings.add(fmt::format("{}: a test failed: {}", log->file, failed));
    }
  } else if (const auto* dump = std::get_if<TopologyDump>(&content)) {
    warnings = dump->machine.warnings;
  } else if (const Model* model = std::get_if<Model>(&content)) {
    warnings = model->warnings;
  } else {
    warnings = std::get<RequestLog>(content).warnings;
  }
}

Value InspectResult::fields() const {
  return std::visit([](const auto& read) { return fields_of(read); }, content);
}

Value InspectResult::rows() const {
  const Log* log = std::get_if<Log>(&content);
  return log != nullptr ? csv_rows(*log) : Result::rows();
}

Command inspect_command() {
  return {.name = "inspect",
          .summary =
              "Show what fabricast reads from a benchmark log, topology dump, model config or "
              "request log",
          .examples = {"fabricast inspect examples/logs/all_reduce.log",
                       "fabricast inspect examples/models/config.json --format json"},
          .flags = {{"FILE", "FILE", "Its kind is detected from its content", true}},
          .run = answer<InspectResult, read_request>};
}

}  // namespace fabricast
