#include "api/commands/plan.hpp"

#include "api/fields.hpp"
#include "api/flags.hpp"
#include "api/study_source.hpp"

namespace fabricast {
namespace {

std::unique_ptr<Result> run(const Arguments& arguments) {
  check_report_name(arguments);
  const StudyFile file = open_plan(*arguments.text("plan"));
  if (arguments.format() == "toml") {
    return std::make_unique<StudySource>(file, arguments);
  }
  return std::make_unique<PlanResult>(
      PlanRequest{read_plan(file, fabric_source(arguments)), arguments.workers()});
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

PlanResult::PlanResult(PlanRequest given)
    : request(std::move(given)),
      ranking(rank(request.plan, search(request.plan, request.workers))) {
  warnings = ranking.warnings;
}

Value PlanResult::fields() const {
  const Plan& plan = request.plan;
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

Command plan_command() {
  return {.name = "plan",
          .summary = "Rank candidate systems by cost per million output tokens",
          .examples = {"fabricast plan llama-70b-chat --report plan.html",
                       "fabricast plan llama-70b-chat --format toml"},
          .flags = with_fabric_overrides(
              {{"plan", "PLAN",
                "A plan file, or the example llama-70b-chat or pcie-sweep; --format toml prints "
                "its file",
                true},
               report_flag(),
               threads_flag()}),
          .own_formats = {"toml"},
          .run = run};
}

}  // namespace fabricast
