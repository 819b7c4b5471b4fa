#include "scenarios/studies/plan/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "scenarios/studies/plan/candidates.hpp"
#include "topologies/spec/doubtful_figures.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_workloads = 32;
constexpr std::size_t most_concurrencies = 256;

std::vector<std::string> latency_keys() {
  return {latency_names.names.begin(), latency_names.names.end()};
}

template <class Quantity>
Quantity above_zero(const Value& given, Quantity limit) {
  if (limit <= Quantity()) {
    given.fail("a limit must be above zero; leave it out for none");
  }
  return limit;
}

/// Those of `table` take the place of those in `limits`.
LatencyLimits read_latency_limits(const Value& table, LatencyLimits limits) {
  for (const Latency which : all_latencies) {
    if (const Value* given = table.find(latency_names(which))) {
      limits[which] = above_zero(*given, given->as_duration());
    }
  }
  return limits;
}

PurchaseLimits read_purchase_limits(const Value& table) {
  PurchaseLimits limits;
  if (const Value* budget = table.find("budget")) {
    limits.budget = read_price(*budget);
  }
  if (const Value* power = table.find("power")) {
    limits.power = above_zero(*power, power->as_power());
  }
  if (const Value* days = table.find("days")) {
    limits.time = above_zero(*days, seconds(days->as_number(0, 1e5) * 24 * 3600));
  }
  return limits;
}

/// Workloads that say the same of their model share it, and so its servers and layout.
std::size_t read_model(const Value& workload, const StudyFile& file,
                       std::vector<std::string>& known, Plan& plan) {
  const Value keys = overlaid(file.document, workload);
  const Value& name = (workload.find("model") != nullptr ? workload : file.document).at("model");
  ServedModel model = read_served_model(name, keys, file);
  model.search_layouts |= keys.find("layout") == nullptr;
  std::string identity = model.deployment.model.source;
  for (const std::string& key : deployment_keys) {
    identity += keys.find(key) != nullptr ? key + to_json(keys.at(key)) : "";
  }
  const auto position =
      static_cast<std::size_t>(std::ranges::find(known, identity) - known.begin());
  if (position == known.size()) {
    known.push_back(identity);
    plan.models.push_back(std::move(model));
  }
  return position;
}

void read_mix(const StudyFile& file, const LatencyLimits& common, Plan& plan) {
  const std::vector<Value> tables = one_or_more(file.document.at("workload"));
  if (tables.size() > most_workloads) {
    tables.back().fail(fmt::format("a mix takes at most {} workloads; merge some", most_workloads));
  }
  std::vector<std::string> known_models;
  double total = 0;
  for (const Value& table : tables) {
    table.allow_keys(concatenated(
        {{"input", "output", "requests", "share", "model"}, latency_keys(), deployment_keys}));
    const bool alone = tables.size() == 1 && table.find("share") == nullptr;
    plan.mix.push_back(
        {read_traffic(table, file), alone ? 1 : table.at("share").as_number(1e-9, 1e12),
         read_latency_limits(table, common), read_model(table, file, known_models, plan)});
    total += plan.mix.back().share;
  }
  for (MixEntry& entry : plan.mix) {
    entry.share /= total;
  }
}

void read_training(const StudyFile& file, const Value& limits, Plan& plan) {
  const Value& document = file.document;
  for (const std::string& key :
       concatenated({{"workload", "concurrency", "demand"}, deployment_keys})) {
    if (const Value* given = document.find(key)) {
      given->fail("this is for serving; a plan with [training] does without it");
    }
  }
  limits.allow_keys({"budget", "power", "days"});
  const Value& table = document.at("training");
  table.allow_keys(training_task_keys());
  plan.training = read_training_task(table);
  if (const Value* days = limits.find("days"); days != nullptr && !plan.training->tokens) {
    days->fail("a deadline needs the size of the job; add `tokens` to [training]");
  }
  plan.models = {read_served_model(document.at("model"), document, file)};
}

std::vector<int> read_concurrencies(const Value& value) {
  std::vector<int> all;
  for (const Workload& load : read_loads(value)) {
    if (!load.clients || all.size() == most_concurrencies) {
      value.fail(fmt::format("list up to {} numbers of clients, or leave the key out to search",
                             most_concurrencies));
    }
    all.push_back(*load.clients);
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace

StudyFile open_plan(const std::string& name) {
  return open_study(name, "plan", "scenarios/studies/plan/shipped");
}

Plan read_plan(const StudyFile& file, const FabricSource& command_line) {
  const Value& document = file.document;
  Plan plan{.heading = read_heading(file)};
  document.allow_keys(
      concatenated({heading_keys,
                    deployment_keys,
                    {"model", "concurrency", "workload", "limits", "demand", "economics", "prices",
                     "candidate", "design", "tune", "training"}}));
  const Value limits = document.find("limits") != nullptr ? document.at("limits") : Value::table();
  if (document.find("training") != nullptr) {
    read_training(file, limits, plan);
  } else {
    limits.allow_keys(concatenated({latency_keys(), {"budget", "power"}}));
    read_mix(file, read_latency_limits(limits, {}), plan);
  }
  plan.limits = read_purchase_limits(limits);
  plan.tuning = read_tuning(document);
  if (const Value* concurrency = document.find("concurrency")) {
    plan.concurrencies = read_concurrencies(*concurrency);
  }
  if (const Value* demand = document.find("demand")) {
    demand->allow_keys({"output_tok_s"});
    plan.demand_tok_s = demand->at("output_tok_s").as_number(1e-3, 1e12);
  }
  plan.economics = read_economics(document);
  plan.warnings.add(doubtful_figures(document));
  read_candidates(file, command_line, plan);
  return plan;
}

}  // namespace fabricast
