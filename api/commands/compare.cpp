#include "api/commands/compare.hpp"

#include <tuple>

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "api/study_source.hpp"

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
  return side_by_side(fabrics, given_deployment(arguments), given_workloads(arguments));
}

StudyFile named_scenario(const Arguments& arguments) {
  for (const Flag& flag : around_serving_flags({}, {fabric_flag()})) {
    if (arguments.has(flag.name)) {
      throw InputError(flag.name,
                       "a scenario sets this itself; to change it, save a copy with 'fabricast "
                       "compare SCENARIO --format toml > mine.toml' and edit that");
    }
  }
  if (arguments.has("--trace")) {
    throw InputError("--trace", "a scenario has many runs; trace one with 'fabricast predict'");
  }
  return open_scenario(*arguments.text("scenario"));
}

CompareRequest read_request(const Arguments& arguments) {
  return {.scenario = arguments.has("scenario")
                          ? read_scenario(named_scenario(arguments), fabric_source(arguments))
                          : scenario_from_flags(arguments),
          .trace_file = arguments.text("--trace"),
          .workers = arguments.workers()};
}

std::unique_ptr<Result> run(const Arguments& arguments) {
  check_report_name(arguments);
  if (arguments.has("scenario") && arguments.format() == "toml") {
    return std::make_unique<StudySource>(named_scenario(arguments), arguments);
  }
  return answer<CompareResult, read_request>(arguments);
}

/// What the simulation found, all null where the workload does not fit.
Value run_fields(const Workload& workload, const Outcome& outcome) {
  const Prediction prediction = outcome.prediction.value_or(Prediction());
  Value fields = prediction_fields(workload, prediction, outcome.terms);
  add_fields(fields, layout_fields(prediction.layout, outcome.attention_dp));
  if (outcome.prediction) {
    return fields;
  }
  Value blank = Value::table();
  for (const auto& [key, value] : fields.entries()) {
    blank.append(key, key == "concurrency" || key == "rate_per_s" ? value : Value());
  }
  return blank;
}

Value cell_fields(const Scenario& scenario, const Cell& cell, const CellResult& result) {
  const Workload workload = scenario.workload(cell);
  const bool fits = result.outcome.prediction.has_value();
  Value fields = Value::table({{"fabric", scenario.fabrics[cell.fabric].id},
                               {"model", scenario.models[cell.model].name},
                               {"workload", lengths_text(workload)},
                               {"input_tokens", workload.input_tokens},
                               {"output_tokens", workload.output_tokens}});
  add_fields(fields, run_fields(workload, result.outcome));
  add_figure(fields, "gain", result.gain);
  fields.set("fits", fits);
  fields.set("reason", fits ? Value() : Value(result.outcome.refusal));
  return fields;
}

Value check_fields(const CheckVerdict& verdict) {
  const Check& check = verdict.check;
  Value fields = Value::table({{"name", check.name},
                               {"test", test_names(check.test)},
                               {"claimed", check.claimed},
                               {"within", check.test == Test::about ? check.within : Value()}});
  add_figure(fields, "simulated", verdict.simulated);
  fields.set("holds", verdict.holds);
  fields.set("reason", verdict.reason);
  return fields;
}

Value claim_fields(const ClaimVerdict& claim) {
  Value fields = check_fields(claim.deciding());
  fields.set("name", claim.name);
  fields.set("checks", list_of(claim.checks, check_fields));
  return fields;
}

Value what_if_fields(const WhatIfResult& result) {
  const std::optional<GainSummary>& gain = result.gain;
  Value fields = Value::table({{"name", result.name}, {"cells", gain ? gain->cells : 0}});
  add_figure(fields, "gain", gain ? std::optional(gain->mean) : std::nullopt);
  fields.set("least_gain", gain ? gain->least : Value());
  fields.set("greatest_gain", gain ? gain->greatest : Value());
  fields.set("share_left", result.share_left);
  fields.set("output_tok_s", gain ? result.output_tok_s : Value());
  fields.set("baseline_output_tok_s", gain ? result.baseline_output_tok_s : Value());
  return fields;
}

}  // namespace

CompareResult::CompareResult(CompareRequest given)
    : request(std::move(given)), comparison(compare(request.scenario, request.workers)) {
  warnings = comparison.warnings;
  const TraceFile trace(request.trace_file);
  if (trace.trace() != nullptr) {
    const Scenario& scenario = request.scenario;
    std::ignore =
        Predictor(Fabric(scenario.fabrics.front()))
            .predict(scenario.models.front().deployment, scenario.loads.back(), trace.trace());
  }
  trace.add_to(*this);
}

Value CompareResult::fields() const {
  const Scenario& scenario = request.scenario;
  const auto cell_result = [&](const Cell& cell) {
    return cell_fields(scenario, cell, comparison.cells.at(cell));
  };
  return Value::table({{"name", scenario.heading.name},
                       {"assumptions", scenario.heading.assumptions},
                       {"results", list_of(scenario.grid.cells(), cell_result)},
                       {"claims", list_of(comparison.claims, claim_fields)},
                       {"what_ifs", list_of(comparison.what_ifs, what_if_fields)}});
}

Command compare_command() {
  const std::vector<Flag> subject{
      {"scenario", "SCENARIO",
       "A scenario file, or a name from 'fabricast list scenarios'; --format toml prints its file"},
      {.name = "--fabric",
       .value = "FABRIC",
       .help = "In place of a scenario: a preset or file, once for each fabric",
       .repeatable = true}};
  return {.name = "compare",
          .summary = "Put fabrics side by side, and check a scenario's claims",
          .examples = {"fabricast compare astera",
                       "fabricast compare nvlink-vs-pcie --report nvlink.html",
                       "fabricast compare --fabric dual-switch-144 --fabric single-hop-320 --model "
                       "qwen3-32b --input 3500 --output 500 --concurrency 1,64,512"},
          .flags = with_fabric_overrides(
              around_serving_flags(subject, {report_flag(), trace_flag(), threads_flag()})),
          .own_formats = {"toml"},
          .run = run};
}

}  // namespace fabricast
