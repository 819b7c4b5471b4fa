#include <tuple>

#include "base/files.hpp"
#include "tools/cli/fabric_flags.hpp"
#include "tools/cli/report_flag.hpp"
#include "tools/cli/serving_flags.hpp"
#include "tools/cli/trace_flag.hpp"
#include "tools/report/comparison_text.hpp"
#include "tools/report/fields.hpp"
#include "tools/report/reports.hpp"

namespace fabricast {
namespace {

Scenario scenario_from_flags(const Arguments& arguments) {
  std::vector<FabricSource> fabrics;
  for (const std::string& fabric : arguments.all("--fabric")) {
    fabrics.push_back(fabric_source(arguments, fabric));
  }
  if (fabrics.size() < 2 || arguments.format() == "toml") {
    throw InputError(
        "name a scenario, as in 'fabricast compare astera', or give --fabric at least twice for a "
        "table, JSON or CSV; see 'fabricast compare --help'");
  }
  return side_by_side(fabrics, deployment_from(arguments), workloads_from(arguments));
}

StudyFile named_scenario(const Arguments& arguments) {
  std::vector<Flag> flags = serving_flags();
  flags.push_back(fabric_flag());
  for (const Flag& flag : flags) {
    if (arguments.has(flag.name)) {
      throw InputError(flag.name,
                       "a scenario sets this itself; to change it, save a copy with 'fabricast "
                       "compare SCENARIO --format toml > mine.toml' and edit that");
    }
  }
  if (arguments.has("--trace")) {
    throw InputError("--trace", "a scenario has many runs; trace one with 'fabricast predict'");
  }
  return open_scenario(arguments.text("scenario"));
}

Output run_compare(const Arguments& arguments) {
  const std::optional<std::string> report = report_path(arguments);
  const bool named = arguments.has("scenario");
  if (named && arguments.format() == "toml") {
    return {.text = named_scenario(arguments).text};
  }
  const Scenario scenario =
      named ? read_scenario(named_scenario(arguments), fabric_source(arguments, ""))
            : scenario_from_flags(arguments);
  const Comparison comparison = compare(scenario, arguments.workers());
  const TraceFile trace(arguments);
  Warnings warnings = comparison.warnings;
  if (trace.trace() != nullptr) {
    const Predictor first{Fabric(scenario.fabrics.front())};
    std::ignore =
        first.predict(deployment_from(arguments), workloads_from(arguments).back(), trace.trace());
  }
  trace.save(warnings);
  if (report) {
    write_file_atomically(*report, comparison_report(scenario, comparison));
  }
  return {.fields = comparison_fields(scenario, comparison),
          .text = comparison_text(scenario, comparison),
          .warnings = warnings};
}

}  // namespace

Command compare_command() {
  std::vector<Flag> flags{
      {"scenario", "SCENARIO",
       "A scenario file, or a name from 'fabricast list scenarios'; --format toml prints its file"},
      {.name = "--fabric",
       .value = "FABRIC",
       .help = "In place of a scenario: a preset or file, once for each fabric",
       .repeatable = true}};
  for (const Flag& flag : serving_flags()) {
    flags.push_back(flag);
  }
  flags.push_back(report_flag());
  flags.push_back(trace_flag());
  flags.push_back(threads_flag());
  return {.name = "compare",
          .summary = "Put fabrics side by side, and check a scenario's claims",
          .examples = {"fabricast compare astera",
                       "fabricast compare nvlink-vs-pcie --report nvlink.html",
                       "fabricast compare --fabric dual-switch-144 --fabric single-hop-320 --model "
                       "qwen3-32b --input 3500 --output 500 --concurrency 1,64,512"},
          .flags = with_fabric_overrides(flags),
          .own_formats = {"toml"},
          .run = run_compare};
}

}  // namespace fabricast
