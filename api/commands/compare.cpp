#include "api/commands/compare.hpp"

#include <algorithm>
#include <tuple>

#include "api/flags.hpp"
#include "api/study_fields.hpp"
#include "api/study_source.hpp"

namespace fabricast {
namespace {

/// Those that serving does not have too.
std::vector<Flag> training_flags() {
  const std::vector<Flag> serving = around_serving_flags({}, {});
  std::vector<Flag> flags;
  for (const std::string& key : training_task_keys()) {
    std::string name = "--" + key;
    std::ranges::replace(name, '_', '-');
    if (std::ranges::count(serving, name, &Flag::name) == 0) {
      flags.push_back({name, "VALUE",
                       key == "tokens" ? "The tokens of a whole training job, for its time and cost"
                                       : "To compare a training job; as in 'fabricast train'"});
    }
  }
  return flags;
}

std::vector<Flag> subject_flags() {
  return around_serving_flags(
      {{.name = "--fabric",
        .value = "FABRIC",
        .help = "In place of a scenario: a preset or file, once for each fabric",
        .repeatable = true},
       {.name = "--price",
        .value = "AMOUNT",
        .help = "What each --fabric costs, in the same order (default: its [cost] price)",
        .repeatable = true}},
      training_flags());
}

Scenario training_scenario(const Arguments& arguments, const std::vector<FabricSource>& fabrics) {
  for (const char* flag : {"--input", "--output", "--requests", "--concurrency", "--rate", "--ep",
                           "--replicas", "--weights", "--kv", "--engine", "--trace"}) {
    if (arguments.has(flag)) {
      throw InputError(flag, "this is for serving; leave it out, or the flags of a training job");
    }
  }
  for (const char* flag : {"--strategy", "--batch-tokens", "--sequence"}) {
    if (!arguments.has(flag)) {
      throw InputError(flag, "a training job needs this too; see 'fabricast train --help'");
    }
  }
  Scenario scenario = side_by_side(fabrics, given_deployment(arguments), {Workload()});
  scenario.training = read_training_task(arguments.keys());
  return scenario;
}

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
  const bool trains = std::ranges::any_of(
      training_flags(), [&](const Flag& flag) { return arguments.has(flag.name); });
  Scenario scenario =
      trains ? training_scenario(arguments, fabrics)
             : side_by_side(fabrics, given_deployment(arguments), given_workloads(arguments));
  const std::vector<std::string> prices = arguments.all("--price");
  if (!prices.empty() && prices.size() != fabrics.size()) {
    throw InputError("--price", "give one for each --fabric, in the same order");
  }
  for (std::size_t index = 0; index < prices.size(); ++index) {
    scenario.fabrics[index].cost.price = read_price(Value(prices[index]).written_at("--price"));
  }
  return scenario;
}

StudyFile named_scenario(const Arguments& arguments) {
  for (const Flag& flag : subject_flags()) {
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
  const std::optional<Sample> throughput = result.outcome.throughput();
  Value fields = Value::table(
      {{"fabric", scenario.fabrics[cell.fabric].id}, {"model", scenario.models[cell.model].name}});
  if (scenario.training) {
    add_fields(fields,
               training_fields(result.outcome.training.get(), result.job_time, result.job_cost));
  } else {
    add_fields(fields, Value::table({{"workload", lengths_text(workload)},
                                     {"input_tokens", workload.input_tokens},
                                     {"output_tokens", workload.output_tokens}}));
    add_fields(fields, run_fields(workload, result.outcome));
  }
  add_figure(fields, "gain", result.gain);
  fields.set("fits", throughput.has_value());
  fields.set("reason", throughput ? Value() : Value(result.outcome.refusal));
  add_figure(fields, "cost_per_million_tokens", result.cost_per_million);
  return fields;
}

Value standing_fields(const Standing& standing) {
  Value fields =
      Value::table({{"effort", effort_names(standing.effort)}, {"cells", standing.cases}});
  add_figure(fields, "gain", standing.gain);
  add_figure(fields, "break_even_price", standing.break_even_price);
  fields.set("cost_ratio", standing.cost_ratio);
  fields.set("chance", standing.chance);
  return fields;
}

Value leaders_fields(const Scenario& scenario, const PurchaseDecision& decision) {
  const auto unstated_fields = [](const UnstatedGain& it) {
    Value fields = Value::table({{"name", it.name}});
    add_figure(fields, "gain", it.gain);
    return fields;
  };
  const bool leads = decision.standings.back().contender_leads();
  return Value::table(
      {{"winner", scenario.fabrics[leads ? decision.contender : decision.baseline].id},
       {"baseline", scenario.fabrics[decision.baseline].id},
       {"contender", scenario.fabrics[decision.contender].id},
       {"efforts", list_of(decision.standings, standing_fields)},
       {"unstated", list_of(decision.unstated, unstated_fields)}});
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
  const std::optional<PurchaseDecision>& decision = comparison.decision;
  return Value::table(
      {{"name", scenario.heading.name},
       {"assumptions", scenario.heading.assumptions},
       {"decision", answer_of(scenario, comparison)},
       {"leaders", decision ? leaders_fields(scenario, *decision) : Value()},
       {"measure_next", measure_next_fields(decision.value_or(PurchaseDecision()).measure_next)},
       {"results", list_of(scenario.grid.cells(), cell_result)},
       {"claims", list_of(comparison.claims, claim_fields)},
       {"what_ifs", list_of(comparison.what_ifs, what_if_fields)}});
}

Command compare_command() {
  std::vector<Flag> flags = subject_flags();
  flags.insert(flags.begin(), {"scenario", "SCENARIO",
                               "A scenario file, or a name from 'fabricast list scenarios'; "
                               "--format toml prints its file"});
  flags.insert(flags.end(), {report_flag(), trace_flag(), threads_flag()});
  return {.name = "compare",
          .summary = "Put fabrics side by side, say which to buy, and check a scenario's claims",
          .examples = {"fabricast compare astera",
                       "fabricast compare nvlink-vs-pcie --report nvlink.html",
                       "fabricast compare --fabric dual-switch-144 --fabric single-hop-320 --model "
                       "qwen3-32b --input 3500 --output 500 --concurrency 1,64,512",
                       "fabricast compare --fabric single-hop-320 --fabric hgx-h100 --price 136000 "
                       "--price 300000 --model llama-3.1-8b --strategy fsdp --batch-tokens 65536 "
                       "--sequence 4096 --tokens 1e9"},
          .flags = with_fabric_overrides(flags),
          .own_formats = {"toml"},
          .run = run};
}

}  // namespace fabricast
