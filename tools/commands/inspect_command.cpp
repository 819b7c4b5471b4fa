#include <fmt/core.h>

#include "base/files.hpp"
#include "calibrate/logs/log.hpp"
#include "scenarios/workloads/models/model_config.hpp"
#include "tools/cli/command.hpp"
#include "tools/render/log_text.hpp"
#include "tools/render/text_table.hpp"
#include "topologies/import/dumps.hpp"

namespace fabricast {
namespace {

Value known(int count) { return count > 0 ? Value(count) : Value(); }

/// Undoes the rounding error of converting to seconds and back, so that 50.0 stays 50.0.
double as_printed(Duration time) { return std::stod(fmt::format("{:.12g}", in_us(time))); }

Value operation_field(const CollectiveRun& run) {
  if (run.operation) {
    return operation_names(*run.operation);
  }
  return run.other_operation.empty() ? Value() : Value(run.other_operation);
}

Value row_fields(const CollectiveRow& row) {
  return Value::table({{"bytes", in_bytes(row.size)},
                       {"time_us", as_printed(row.printed_time)},
                       {"wrong", row.wrong}});
}

Value run_fields(const CollectiveRun& run) {
  const CollectiveSettings& settings = run.settings;
  Value fields =
      Value::table({{"op", operation_field(run)},
                    {"possible_ops", Value::list()},
                    {"ranks", known(run.ranks)},
                    {"groups", run.groups},
                    {"hosts", run.hosts},
                    {"nccl_version", settings.version ? to_text(*settings.version) : Value()},
                    {"launch", settings.launch ? launch_names(*settings.launch) : Value()},
                    {"transports", run.transports},
                    {"environment", Value::table()},
                    {"validation_failed", run.validation_failed},
                    {"complete", run.complete},
                    {"rows", Value::list()}});
  for (const Operation candidate : run.candidates) {
    fields.find("possible_ops")->push(operation_names(candidate));
  }
  for (const auto& [name, value] : run.environment) {
    fields.find("environment")->append(name, value);
  }
  Value& rows = *fields.find("rows");
  for (const CollectiveRow& row : run.rows) {
    rows.push(row_fields(row));
  }
  return fields;
}

Value link_fields(const ObservedLink& link) {
  return Value::table({{"bus_id", link.bus_id},
                       {"gpus", link.gpus},
                       {"generation", known(link.generation)},
                       {"lanes", known(link.lanes)},
                       {"capable_generation", known(link.capable_generation)},
                       {"capable_lanes", known(link.capable_lanes)},
                       {"acs", link.acs}});
}

Value matrix_fields(const Matrix& matrix) {
  return Value::table({{"name", matrix.name}, {"unit", matrix.unit}, {"values", matrix.values}});
}

template <class Item>
Value each(const std::vector<Item>& items, Value (*fields)(const Item&)) {
  Value list = Value::list();
  for (const Item& item : items) {
    list.push(fields(item));
  }
  return list;
}

/// One row for each size of a sweep and each cell of a matrix.
Value csv_rows(const Log& log) {
  Value rows = Value::list();
  for (const CollectiveRun& run : log.runs) {
    for (const CollectiveRow& row : run.rows) {
      rows.push(Value::table({{"run", &run - log.runs.data()},
                              {"op", operation_field(run)},
                              {"ranks", known(run.ranks)},
                              {"bytes", in_bytes(row.size)},
                              {"time_us", as_printed(row.printed_time)}}));
    }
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

Output inspect_log(const Log& log, const std::string& format) {
  Output output{.warnings = log.warnings};
  for (const std::string& failure : log.failures) {
    output.warnings.add(fmt::format("{}: a test failed: {}", log.file, failure));
  }
  // A log can hold a million rows, so only the form asked for is made.
  if (format == "table") {
    output.text = log_text(log);
  } else if (format == "csv") {
    output.csv_rows = csv_rows(log);
  } else {
    output.fields =
        Value::table({{"kind", log_kind_names(log.kind)},
                      {"gpus", known(log.gpu_count)},
                      {"gpu_names", log.gpu_names},
                      {"hosts", log.hosts},
                      {"simulated", log.simulated},
                      {"peer_access", log.peer_access.empty() ? Value() : log.peer_access},
                      {"waived", log.waived},
                      {"links", each(log.links, link_fields)}});
    output.fields.append("runs", each(log.runs, run_fields));
    output.fields.append("matrices", each(log.matrices, matrix_fields));
  }
  return output;
}

/// For results that are a few named figures.
Output listing(Value fields, const std::string& file) {
  TextTable table({"file", file});
  for (const auto& [key, value] : fields.entries()) {
    if (!value.is(Value::Kind::null)) {
      table.add_row({key, value.as_text()});
    }
  }
  return {.fields = std::move(fields), .text = table.render()};
}

Output inspect_model(const Model& model) {
  Value fields = Value::table({{"kind", "model-config"}});
  const Value described = describe(model);
  for (const auto& [key, value] : described.entries()) {
    fields.append(key, value);
  }
  return listing(fields, model.source);
}

Output inspect_dump(DumpKind kind, std::string_view text, const std::string& file) {
  const DetectedMachine machine = kind == DumpKind::nccl_topology ? read_nccl_topology(text, file)
                                                                  : read_smi_topology(text, file);
  int nvlinks = 0;
  for (const NvlinkEdge& edge : machine.nvlinks) {
    nvlinks += edge.links;
  }
  for (const DetectedGpu& gpu : machine.gpus) {
    nvlinks += gpu.nvswitch_links;
  }
  Output output = listing(Value::table({{"kind", dump_kind_names(kind)},
                                        {"gpus", machine.gpus.size()},
                                        {"switches", machine.switches.size()},
                                        {"total_nvlinks", nvlinks}}),
                          file);
  output.text += "\nMake a fabric file from it with 'fabricast import'.\n";
  output.warnings = machine.warnings;
  return output;
}

Output inspect(const Arguments& arguments) {
  const std::string file = arguments.text("FILE");
  if (is_folder(file)) {
    return inspect_model(load_model(file + "/", "FILE"));
  }
  const std::string text = read_text_file(file);
  if (detect_log_kind(text)) {
    return inspect_log(read_log(text, file), arguments.format());
  }
  if (const auto dump = detect_dump(text)) {
    return inspect_dump(*dump, text, file);
  }
  if (is_model_config(text)) {
    return inspect_model(read_model_config(text, file));
  }
  throw InputError(file,
                   "cannot tell what this is; expected the output of nccl-tests, "
                   "p2pBandwidthLatencyTest, nvbandwidth, fabricast-probe or 'nvidia-smi topo -m', "
                   "an NCCL topology XML, a table with the columns op, bytes and time_us, or a "
                   "Hugging Face config.json");
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "Show what fabricast reads from a benchmark log, topology dump or model config",
      .examples = {"fabricast inspect examples/logs/all_reduce.log",
                   "fabricast inspect examples/models/config.json --format json"},
      .flags = {{.name = "FILE",
                 .value = "FILE",
                 .help = "Its kind is detected from its content",
                 .required = true}},
      .run = inspect};
}

}  // namespace fabricast
