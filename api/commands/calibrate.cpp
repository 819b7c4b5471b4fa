#include "api/commands/calibrate.hpp"

#include <fmt/core.h>

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

CalibrateRequest read_request(const Arguments& arguments) {
  const FabricSpec spec = given_fabric(arguments);
  const LogHints hints{.operation = arguments.choice("--op", operation_names),
                       .gpus = arguments.gpus(),
                       .serving = arguments.keys()};
  Fabric(spec).check_gpus(hints.gpus, "--gpus");
  return {.spec = spec,
          .evidence = gather_evidence(arguments.all("FILE"), spec, hints),
          .output = *arguments.text("--output"),
          .workers = arguments.workers()};
}

/// `flags`, and those of `predict` that say what a serving benchmark's result may leave out.
std::vector<Flag> with_served_flags(std::vector<Flag> flags) {
  for (const Flag& flag : around_serving_flags({}, {})) {
    for (const char* name :
         {"--model", "--tp", "--pp", "--ep", "--replicas", "--weights", "--kv", "--engine"}) {
      if (flag.name == name) {
        flags.push_back(flag);
      }
    }
  }
  flags.push_back({"--concurrency", "N", "The clients of a serving result that states no load"});
  flags.push_back({"--rate", "N", "Its arrivals in requests/s, in place of --concurrency"});
  return flags;
}

Value error_fields(const CalibrationErrors& errors) {
  return Value::table({{"kind", errors.kind},
                       {"figures", errors.figures},
                       {"error_before", errors.before},
                       {"error_after", errors.after}});
}

Value parameter_fields(const CalibratedParameter& parameter) {
  return Value::table({{"name", parameter.key},
                       {"before", parameter.before},
                       {"after", parameter.after},
                       {"unit", definition_of(parameter.key).unit},
                       {"uncertainty", parameter.uncertainty},
                       {"identified", parameter.identified}});
}

Value fault_fields(const Fault& fault) {
  return Value::table({{"kind", fault_kind_names(fault.kind)}, {"message", fault.message}});
}

}  // namespace

CalibrateResult::CalibrateResult(CalibrateRequest given)
    : request(std::move(given)),
      calibration(calibrate(request.evidence, request.spec, request.workers)) {
  std::vector<std::string> comments{
      fmt::format("Calibrated by fabricast: the median error of {} figures is {:.1f}%.",
                  calibration.overall.figures, calibration.overall.after * 100)};
  for (const Fault& fault : calibration.faults) {
    comments.push_back("Fault: " + fault.message + ".");
    warnings.add(fault.message);
  }
  if (calibration.parameters.empty()) {
    comments.emplace_back("No parameter was fitted.");
  }
  warnings.add(request.spec.warnings);
  warnings.add(calibration.warnings);
  repeatable = false;
  files.push_back({"--output", request.output, write_fabric_spec(calibration.spec, comments)});
}

Value CalibrateResult::rows() const { return list_of(calibration.parameters, parameter_fields); }

Value CalibrateResult::fields() const {
  return Value::table({{"error_before", calibration.overall.before},
                       {"error_after", calibration.overall.after},
                       {"benchmarks", list_of(calibration.kinds, error_fields)},
                       {"parameters", rows()},
                       {"faults", list_of(calibration.faults, fault_fields)},
                       {"sources", calibration.spec.calibration.sources}});
}

Command calibrate_command() {
  return {
      .name = "calibrate",
      .summary = "Fit a fabric's parts to benchmark logs, serving results or probe output",
      .examples =
          {"fabricast calibrate examples/calibration/all_reduce.log --fabric dual-switch-144 -o "
           "calibrated.toml",
           "fabricast calibrate examples/calibration/vllm-bench.txt --fabric dual-switch-144 "
           "--model qwen3-32b --tp 4 --engine vllm -o calibrated.toml"},
      .flags = with_fabric_overrides(with_served_flags(
          {{.name = "FILE",
            .value = "FILE",
            .help = "Output of nccl-tests, p2pBandwidthLatencyTest, nvbandwidth, fabricast-probe "
                    "or a serving benchmark, or a collectives.csv",
            .required = true,
            .repeatable = true},
           fabric_flag(),
           {.name = "-o,--output",
            .value = "OUT.toml",
            .help = "The calibrated fabric file to write",
            .required = true,
            .writes = Writes::file,
            .may_replace = "--fabric"},
           {"--op", "OP", "The collective of nccl-tests logs that do not name theirs"},
           {"--gpus", "LIST", "The GPUs on which the benchmark ran, if not those that it lists"},
           threads_flag()})),
      .run = answer<CalibrateResult, read_request>};
}

}  // namespace fabricast
