#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "calibrate/calibration/calibrate.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/render/text_table.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

void add_errors(const CalibrationResult& result, Output& output) {
  Value list = Value::list();
  TextTable text({"kind", "figures", "median error before", "after"});
  const auto add_line = [&](const CalibrationErrors& errors) {
    text.add_row({errors.kind, std::to_string(errors.figures), percent(errors.before, 1),
                  percent(errors.after, 1)});
  };
  for (const CalibrationErrors& errors : result.kinds) {
    list.push(Value::table({{"kind", errors.kind},
                            {"figures", errors.figures},
                            {"error_before", errors.before},
                            {"error_after", errors.after}}));
    add_line(errors);
  }
  if (result.kinds.size() > 1) {
    add_line(result.overall);
  }
  output.fields.append("error_before", result.overall.before);
  output.fields.append("error_after", result.overall.after);
  output.fields.append("benchmarks", list);
  output.text += text.render();
}

void add_parameters(const CalibrationResult& result, Output& output) {
  Value list = Value::list();
  constexpr double loose = 0.05;
  TextTable text({"parameter", "before", "after", "unit", "uncertainty", ""});
  std::vector<std::string> kept;
  for (const CalibratedParameter& parameter : result.parameters) {
    const std::string& unit = definition_of(parameter.key).unit;
    list.push(Value::table({{"name", parameter.key},
                            {"before", parameter.before},
                            {"after", parameter.after},
                            {"unit", unit},
                            {"uncertainty", parameter.uncertainty},
                            {"identified", parameter.identified}}));
    if (parameter.identified) {
      text.add_row({parameter.key, fmt::format("{:.4g}", parameter.before),
                    fmt::format("{:.4g}", parameter.after), unit, percent(parameter.uncertainty, 1),
                    parameter.uncertainty > loose ? "may stand in for others" : ""});
    } else {
      kept.push_back(parameter.key);
    }
  }
  output.fields.append("parameters", list);
  output.csv_rows = list;
  if (kept.size() < result.parameters.size()) {
    output.text += "\n" + text.render();
  }
  if (!kept.empty()) {
    output.text += "\n" + wrapped("These figures cannot identify " + join(kept, ", ") +
                                  ", which keep their values.");
  }
}

void add_faults(const CalibrationResult& result, Output& output) {
  Value list = Value::list();
  for (const Fault& fault : result.faults) {
    list.push(Value::table({{"kind", fault_kind_names(fault.kind)}, {"message", fault.message}}));
    output.warnings.add(fault.message);
  }
  output.fields.append("faults", list);
  if (!result.faults.empty()) {
    output.text += "\n" + wrapped(
                              "This machine looks sick; see the warnings. The file describes "
                              "it as measured, and --calibration takes its parts without its "
                              "faults.");
  }
}

std::string calibrated_file(const CalibrationResult& result) {
  std::vector<std::string> comments{
      fmt::format("Calibrated by fabricast: the median error of {} figures is {}.",
                  result.overall.figures, percent(result.overall.after, 1))};
  for (const Fault& fault : result.faults) {
    comments.push_back("Fault: " + fault.message + ".");
  }
  return write_fabric_spec(result.spec, comments);
}

LogHints hints_from(const Arguments& arguments, const FabricSpec& spec) {
  LogHints hints;
  if (arguments.has("--op")) {
    hints.operation = operation_names.parse(arguments.text("--op"), "--op");
  }
  if (arguments.has("--gpus")) {
    hints.gpus = parse_gpu_list(arguments.text("--gpus"), "--gpus");
  }
  Fabric(spec).check_gpus(hints.gpus, "--gpus");
  return hints;
}

Output run(const Arguments& arguments) {
  const FabricSpec spec = load_given_fabric(arguments);
  const Evidence evidence =
      gather_evidence(arguments.all("FILE"), spec, hints_from(arguments, spec));
  const CalibrationResult result = calibrate(evidence, spec, arguments.workers());
  const std::string path = arguments.text("--output");
  write_file_atomically(path, calibrated_file(result));
  Output output;
  add_errors(result, output);
  add_parameters(result, output);
  add_faults(result, output);
  output.warnings.add(result.warnings);
  output.fields.append("sources", result.spec.calibration.sources);
  output.text += fmt::format("\nWrote {}\n", path);
  return output;
}

}  // namespace

Command calibrate_command() {
  return {
      .name = "calibrate",
      .summary = "Fit a fabric's parts to benchmark logs or probe output",
      .examples =
          {"fabricast calibrate examples/calibration/all_reduce.log --fabric dual-switch-144 -o "
           "calibrated.toml"},
      .flags = with_fabric_overrides(
          {{.name = "FILE",
            .value = "FILE",
            .help = "Output of nccl-tests, p2pBandwidthLatencyTest, nvbandwidth or "
                    "fabricast-probe, or a collectives.csv",
            .required = true,
            .repeatable = true},
           fabric_flag(),
           {.name = "-o,--output",
            .value = "OUT.toml",
            .help = "The calibrated fabric file to write",
            .required = true},
           {"--op", "OP", "The collective of nccl-tests logs that do not name theirs"},
           {"--gpus", "LIST", "The GPUs on which nccl-tests ran, if not those that the log lists"},
           threads_flag()}),
      .run = run};
}

}  // namespace fabricast
