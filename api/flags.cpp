#include "api/flags.hpp"

#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {
namespace {

const Value& required(const Arguments& arguments, const std::string& flag,
                      std::string_view example) {
  if (!arguments.has(flag)) {
    throw InputError(fmt::format("{} is required; add, for example, {} {}", flag, flag, example));
  }
  return arguments.value(flag);
}

Workload given_lengths(const Arguments& arguments) {
  if (!arguments.has("--requests")) {
    return {required(arguments, "--input", "1024").as_count(1, most_tokens),
            required(arguments, "--output", "1024").as_count(1, most_tokens)};
  }
  if (arguments.has("--input") || arguments.has("--output")) {
    throw InputError("--requests",
                     "a request log has its own lengths; leave --input and --output out");
  }
  return logged_lengths(*arguments.text("--requests"));
}

}  // namespace

std::vector<Flag> with_fabric_overrides(std::vector<Flag> flags) {
  flags.push_back({.name = "--set",
                   .value = "TABLE.KEY=VALUE",
                   .help = "Override a key of the fabric or of [serving]; repeatable",
                   .repeatable = true});
  flags.push_back({.name = "--calibration",
                   .value = "FILE",
                   .help = "Apply a calibrated file's fitted parts; repeatable",
                   .repeatable = true});
  return flags;
}

Flag fabric_flag() { return {"--fabric", "FABRIC", "A preset's name or a fabric file", true}; }

FabricSource fabric_source(const Arguments& arguments, const std::string& fabric) {
  return {.fabric = fabric,
          .overrides = arguments.all("--set"),
          .calibrations = arguments.all("--calibration"),
          .place = arguments.has("--fabric") ? arguments.value("--fabric").place() : ""};
}

FabricSpec given_fabric(const Arguments& arguments) {
  FabricSpec spec = load_fabric_spec(fabric_source(arguments, *arguments.text("--fabric")));
  check_serving_table(spec.serving);
  return spec;
}

std::vector<Flag> around_serving_flags(std::vector<Flag> before, const std::vector<Flag>& after) {
  const std::vector<Flag> serving{
      {"--model", "MODEL", "A catalog id, a Hugging Face config.json or its folder"},
      {"--input", "N", "Prompt tokens of each request"},
      {"--output", "N", "Output tokens of each request"},
      {"--requests", "FILE",
       "A request log, in place of --input and --output: a CSV with arrival_s,input,output, an "
       "Azure trace or a Mooncake trace"},
      {"--concurrency", "LIST",
       "Closed-loop clients of the whole deployment, such as 1,64,max; max queues every request at "
       "once"},
      {"--rate", "LIST",
       "Arrivals in requests/s, in place of --concurrency: Poisson, or a log's own, rescaled"},
      {"--tp", "N", "Tensor-parallel GPUs (default: all GPUs left)"},
      {"--pp", "N", "Pipeline stages (default: 1)"},
      {"--ep", "N", "Ways to split the experts within the tp group (default: 1)"},
      {"--replicas", "N", "Independent copies of the model (default: 1)"},
      {"--gpus", "LIST", "The GPUs to use, tp varying fastest (default: grouped by the wiring)"},
      {"--weights", "TYPE", "bf16, fp8, int8, int4, nvfp4 or mxfp4 (default: the checkpoint's)"},
      {"--kv", "TYPE", "Type of the KV cache (default: the checkpoint's, usually bf16)"},
      {"--engine", "NAME[:VERSION]", "vllm (default), trtllm or sglang; newest unless named"}};
  before.insert(before.end(), serving.begin(), serving.end());
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

Deployment given_deployment(const Arguments& arguments) {
  const Model model = load_model(required(arguments, "--model", "llama-3.1-70b").as_text());
  return read_deployment(model, read_layout(arguments.keys()), arguments.keys());
}

std::vector<Workload> given_workloads(const Arguments& arguments) {
  const Workload lengths = given_lengths(arguments);
  const bool arrivals = arguments.has("--rate");
  if (lengths.log && !arrivals && !arguments.has("--concurrency")) {
    return {combined(lengths, {.as_logged = true})};
  }
  if (arrivals == arguments.has("--concurrency")) {
    throw InputError(
        "give either --concurrency (closed-loop clients, such as 1,64,max) or --rate (requests/s)");
  }
  std::vector<Workload> workloads =
      read_loads(arguments.value(arrivals ? "--rate" : "--concurrency"),
                 arrivals ? Loads::rates : Loads::clients);
  for (Workload& workload : workloads) {
    workload = combined(lengths, workload);
  }
  return workloads;
}

Flag threads_flag() { return {"--threads", "N", "Threads to use (default: every core)"}; }

Flag report_flag() {
  return {.name = "--report",
          .value = "R.html",
          .help = "Also write a self-contained page",
          .writes = Writes::file};
}

void check_report_name(const Arguments& arguments) {
  const std::string path = lower_case(arguments.text("--report").value_or(""));
  if (path.ends_with(".toml") || path.ends_with(".json")) {
    throw InputError("--report", "the report is an HTML page; give it a name like report.html");
  }
}

Flag trace_flag() {
  return {.name = "--trace",
          .value = "FILE",
          .help = "Write a timeline that Perfetto opens",
          .writes = Writes::file};
}

TraceFile::TraceFile(std::optional<std::string> path)
    : path_(std::move(path)), trace_(path_ ? std::make_unique<Trace>() : nullptr) {}

void TraceFile::add_to(Result& result) const {
  if (trace_) {
    result.files.push_back({"--trace", *path_, trace_->to_json()});
  }
  if (trace_ && trace_->truncated()) {
    result.warnings.add(*path_ +
                        " holds only the start of the run, so that a viewer can still open it");
  }
}

}  // namespace fabricast
