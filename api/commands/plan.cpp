#include "api/commands/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/flags.hpp"
#include "api/study_fields.hpp"
#include "api/study_source.hpp"
#include "base/text.hpp"
#include "scenarios/studies/plan/hand_over.hpp"

namespace fabricast {
namespace {

std::unique_ptr<Result> run(const Arguments& arguments) {
  check_report_name(arguments);
  const StudyFile file = open_plan(*arguments.text("plan"));
  if (arguments.format() == "toml") {
    return std::make_unique<StudySource>(file, arguments);
  }
  auto result = std::make_unique<PlanResult>(PlanRequest{
      read_plan(file, fabric_source(arguments)), arguments.workers(), arguments.text("--pick")});
  const std::optional<std::string> folder = arguments.text("--save");
  if (folder && result->ranking.options.empty()) {
    result->warnings.add(fmt::format("nothing was saved; any files in {} are older", *folder));
  } else if (folder) {
    for (const ChosenRun& run : result->ranking.options[result->picked].offer.runs) {
      const std::string number = run.model > 0 ? fmt::format("-{}", run.model + 1) : "";
      result->files.push_back(
          {"--save", fmt::format("{}/fabric{}.toml", *folder, number), run.fabric_file});
      if (!run.launch.empty()) {
        result->files.push_back(
            {"--save", fmt::format("{}/launch{}.sh", *folder, number), run.launch + "\n"});
      }
    }
  }
  return result;
}

/// By its name, or else by its rank.
std::size_t position_of(const std::string& pick, const Ranking& ranking) {
  if (const auto found = std::ranges::find(ranking.rejected, pick, &Rejection::fabric);
      found != ranking.rejected.end()) {
    throw InputError("--pick", fmt::format("{} was rejected: {}", pick, found->reason));
  }
  std::vector<std::string> names(ranking.options.size());
  std::ranges::transform(ranking.options, names.begin(), &Option::name);
  return to_number(pick) && std::ranges::count(names, pick) == 0
             ? parse_count(pick, "--pick", 1, static_cast<int>(names.size())) - 1
             : index_of_name("result", pick, names, "--pick");
}

template <class Point>
Value load_fields(const Point& point) {
  Value fields = Value::table({{"concurrency", point.clients}});
  for (const Latency which : all_latencies) {
    fields.append(latency_names(which) + "_ms", in_ms(point.waits[which]));
  }
  fields.append("output_tok_s", point.output_tok_s);
  return fields;
}

Value point_fields(const OperatingPoint& point) {
  Value fields = layout_fields(point.layout, point.attention_dp);
  add_fields(fields, load_fields(point));
  fields.append("tuned", point.tuned);
  return fields;
}

Value serving_fields(const Plan& plan, const Option& option) {
  const OperatingPoint& point = option.offer.point;
  Value fields = point_fields(point);
  add_figure(fields, "output_tok_s", option.output_tok_s);
  Value workloads = Value::list();
  double within_limits = 0;
  bool limited = false;
  for (std::size_t index = 0; index < plan.mix.size(); ++index) {
    const RunPoint& run = point.runs[index];
    workloads.push(load_fields(run));
    add_fields(workloads.last(), Value::table({{"model", plan.models[plan.mix[index].model].name},
                                               {"requests", run.requests},
                                               {"prefix_hit_rate", run.prefix_hit_rate},
                                               {"within_limits", run.within_limits}}));
    within_limits += plan.mix[index].share * run.within_limits.value_or(1);
    limited = limited || run.within_limits;
  }
  fields.set("within_limits", limited ? std::min(within_limits, 1.0) : Value());
  fields.set("workloads", std::move(workloads));
  fields.set("frontier", list_of(option.frontier, point_fields));
  return fields;
}

Value part_fields(const PartLine& part) {
  return Value::table({{"id", part.id},
                       {"name", part.name},
                       {"count", part.count},
                       {"price", part.price},
                       {"total", part.price ? *part.price * part.count : Value()}});
}

Value hand_over_fields(const Plan& plan, const Offer& offer) {
  const auto run_fields = [&](const ChosenRun& run) {
    Value fields = layout_fields(run.layout, run.attention_dp);
    add_fields(fields, Value::table({{"model", plan.models[run.model].name},
                                     {"tuned", run.variant.tuned},
                                     {"time_share", run.time_share},
                                     {"fabric_file", run.fabric_file},
                                     {"launch", run.launch}}));
    return fields;
  };
  return Value::table(
      {{"tuned", offer.runs.front().variant.tuned},
       {"parts", list_of(plan.candidates[offer.candidate].parts, part_fields)},
       {"fabric_file", offer.runs.front().fabric_file},
       {"launch", unless_empty(launch_lines(plan, offer))},
       {"models", offer.runs.size() > 1 ? list_of(offer.runs, run_fields) : Value()}});
}

Value option_fields(const Plan& plan, const Option& option) {
  const Offer& offer = option.offer;
  const auto [price, power, rented] = option.ownership;
  Value fields = Value::table({{"fabric", option.name}});
  add_fields(fields, plan.training
                         ? training_fields(offer.training.get(), option.job_time, option.job_cost)
                         : serving_fields(plan, option));
  add_figure(fields, "cost_per_million_tokens", option.cost);
  add_fields(fields, Value::table({{"servers", option.servers},
                                   {"cost_per_million_tokens_at_demand", option.cost_at_demand},
                                   {"price", rented ? Value() : price},
                                   {"power_w", in_watts(power)},
                                   {"tokens_per_joule", option.tokens_per_joule},
                                   {"communication_share", offer.communication_share},
                                   {"bottleneck", to_text(offer.bottleneck)},
                                   {"chance_to_beat_winner", option.chance_cheaper}}));
  add_figure(fields, "break_even_price", rented ? std::nullopt : option.break_even_price);
  add_figure(fields, "break_even_rent_per_hour", rented ? option.break_even_price : std::nullopt);
  add_fields(fields,
             Value::table({{"rent_per_hour", rented ? price : Value()},
                           {"break_even_utilisation", option.break_even_utilisation},
                           {"on_front", option.on_front},
                           {"stock_tok_s", offer.stock ? offer.stock->tok_s : Value()},
                           {"stock_layout", offer.stock ? offer.stock->layout_name : Value()},
                           {"stock_cost_per_million_tokens", option.stock_cost}}));
  add_fields(fields, hand_over_fields(plan, offer));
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
  fields.set("unstated", list_of(contest.unstated, [](const UnstatedCosts& it) {
               return Value::table({{"name", it.name},
                                    {"winner_cost_per_million_tokens", it.winner},
                                    {"runner_up_cost_per_million_tokens", it.runner_up}});
             }));
  return fields;
}

}  // namespace

PlanResult::PlanResult(PlanRequest given)
    : request(std::move(given)),
      ranking(rank(request.plan, search(request.plan, request.workers))) {
  warnings = ranking.warnings;
  if (request.pick && !ranking.options.empty()) {
    picked = position_of(*request.pick, ranking);
  }
}

Value PlanResult::rows() const {
  return list_of(ranking.options, [&](const Option& option) {
    Value row = option_fields(request.plan, option);
    for (const char* key : {"fabric_file", "launch", "models"}) {
      row.erase(key);
    }
    return row;
  });
}

Value PlanResult::parts_rows(bool only_picked) const {
  Value all = Value::list();
  for (std::size_t index = 0; index < ranking.options.size(); ++index) {
    const Option& option = ranking.options[index];
    for (const PartLine& part : request.plan.candidates[option.offer.candidate].parts) {
      if (!only_picked || index == picked) {
        all.push(Value::table({{"fabric", option.name}, {"servers", option.servers}}));
        add_fields(all.last(), part_fields(part));
      }
    }
  }
  return all;
}

Value PlanResult::fields() const {
  const Plan& plan = request.plan;
  const auto rejection = [](const Rejection& it) {
    return Value::table({{"fabric", it.fabric}, {"reason", it.reason}});
  };
  const auto result = [&](const Option& option) { return option_fields(plan, option); };
  return Value::table(
      {{"name", plan.heading.name},
       {"assumptions", plan.heading.assumptions},
       {"currency", plan.economics.currency},
       {"combinations", ranking.combinations},
       {"answer", answer_of(plan, ranking)},
       {"decision", decision_fields(ranking)},
       {"measure_next", measure_next_fields(ranking.contest.value_or(Contest()).measure_next)},
       {"results", list_of(ranking.options, result)},
       {"rejected", list_of(ranking.rejected, rejection)}});
}

Command plan_command() {
  return {.name = "plan",
          .summary = "Find the server to buy or rent, its parts, and the command to run on it",
          .examples = {"fabricast plan llama-70b-chat --report plan.html",
                       "fabricast plan design-a-server --save order",
                       "fabricast plan llama-70b-chat --format toml"},
          .flags = with_fabric_overrides(
              {{"plan", "PLAN",
                "A plan file, or the example llama-70b-chat, design-a-server, pcie-sweep or "
                "fine-tune; --format toml prints its file",
                true},
               report_flag(),
               {.name = "--save",
                .value = "FOLDER",
                .help = "Write the winner's fabric.toml, parts.csv and launch.sh there",
                .writes = Writes::folder},
               {"--pick", "RESULT", "Hand over this result, by name or rank, and not the winner"},
               {.name = "--parts",
                .value = "FILE",
                .help = "Write every result's parts list as CSV",
                .writes = Writes::file},
               threads_flag()}),
          .own_formats = {"toml"},
          .run = run};
}

}  // namespace fabricast
