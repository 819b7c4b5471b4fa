#include "tools/report/fields.hpp"

#include "tools/cli/serving_flags.hpp"

namespace fabricast {
namespace {

template <class Item, class Convert>
Value list_of(const std::vector<Item>& items, Convert convert) {
  Value list = Value::list();
  for (const Item& item : items) {
    list.push(convert(item));
  }
  return list;
}

void add_fields(Value& table, const Value& more) {
  for (const auto& [key, value] : more.entries()) {
    table.set(key, value);
  }
}

/// As NAME, NAME_low and NAME_high.
void add_figure(Value& table, const std::string& name, const std::optional<Figure>& figure) {
  table.set(name, figure ? Value(figure->value) : Value());
  table.set(name + "_low", figure ? Value(figure->interval.low) : Value());
  table.set(name + "_high", figure ? Value(figure->interval.high) : Value());
}

Value layout_fields(const Layout& layout, bool attention_dp) {
  return Value::table({{"tp", layout.tp},
                       {"pp", layout.pp},
                       {"ep", layout.ep},
                       {"replicas", layout.replicas},
                       {"attention_dp", attention_dp}});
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

template <class Point>
Value load_fields(const Point& point) {
  return Value::table({{"concurrency", point.clients},
                       {"ttft_ms", in_ms(point.ttft)},
                       {"tpot_ms", in_ms(point.tpot)},
                       {"output_tok_s", point.output_tok_s}});
}

Value point_fields(const OperatingPoint& point) {
  Value fields = layout_fields(point.layout, point.attention_dp);
  add_fields(fields, load_fields(point));
  return fields;
}

Value option_fields(const Option& option) {
  Value fields = Value::table({{"fabric", option.name}});
  add_fields(fields, point_fields(option.offer.point));
  add_figure(fields, "output_tok_s", option.output_tok_s);
  add_figure(fields, "cost_per_million_tokens", option.cost);
  add_fields(fields, Value::table({{"servers", option.servers},
                                   {"cost_per_million_tokens_at_demand", option.cost_at_demand},
                                   {"price", option.ownership.price},
                                   {"power_w", in_watts(option.ownership.power)},
                                   {"tokens_per_joule", option.tokens_per_joule},
                                   {"communication_share", option.offer.communication_share},
                                   {"bottleneck", to_text(option.offer.bottleneck)},
                                   {"chance_to_beat_winner", option.chance_cheaper}}));
  add_figure(fields, "break_even_price", option.break_even_price);
  fields.set("workloads", list_of(option.offer.point.runs, load_fields<RunPoint>));
  fields.set("frontier", list_of(option.frontier, point_fields));
  return fields;
}

Value decision_fields(const Ranking& ranking) {
  if (!ranking.contest) {
    return {};
  }
  const Contest& contest = *ranking.contest;
  const Option& faster = ranking.options[contest.faster];
  Value fields = Value::table({{"winner", ranking.options.front().name},
                               {"runner_up", ranking.options[contest.runner_up].name},
                               {"chance_to_stay_ahead", contest.chance_to_stay_ahead},
                               {"faster", faster.name}});
  add_figure(fields, "break_even_price", faster.break_even_price);
  Value& flips = fields.set("flips", Value::list());
  for (const Flip& flip : contest.flips) {
    flips.push(
        Value::table({{"input", flip.input}, {"factor", flip.factor}, {"winner", flip.winner}}));
  }
  return fields;
}

}  // namespace

Value comparison_fields(const Scenario& scenario, const Comparison& comparison) {
  const auto cell_result = [&](const Cell& cell) {
    return cell_fields(scenario, cell, comparison.cells.at(cell));
  };
  return Value::table({{"name", scenario.heading.name},
                       {"assumptions", scenario.heading.assumptions},
                       {"results", list_of(scenario.grid.cells(), cell_result)},
                       {"claims", list_of(comparison.claims, claim_fields)},
                       {"what_ifs", list_of(comparison.what_ifs, what_if_fields)}});
}

Value plan_fields(const Plan& plan, const Ranking& ranking) {
  const auto rejection = [](const Rejection& it) {
    return Value::table({{"fabric", it.fabric}, {"reason", it.reason}});
  };
  return Value::table({{"name", plan.heading.name},
                       {"assumptions", plan.heading.assumptions},
                       {"currency", plan.economics.currency},
                       {"combinations", ranking.combinations},
                       {"decision", decision_fields(ranking)},
                       {"results", list_of(ranking.options, option_fields)},
                       {"rejected", list_of(ranking.rejected, rejection)}});
}

}  // namespace fabricast
