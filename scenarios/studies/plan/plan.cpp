#include "scenarios/studies/plan/plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/files.hpp"
#include "scenarios/studies/plan/candidates.hpp"
#include "topologies/spec/doubtful_figures.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_workloads = 32;
constexpr std::size_t most_concurrencies = 256;

/// Those of `table` take the place of those in `limits`.
LatencyLimits read_limits(const Value& table, LatencyLimits limits) {
  for (const auto& [key, limit] : {std::pair("ttft", &limits.ttft), {"tpot", &limits.tpot}}) {
    if (const Value* given = table.find(key)) {
      *limit = given->as_duration();
      if (**limit <= Duration()) {
        given->fail("a limit must be above zero; leave it out for none");
      }
    }
  }
  return limits;
}

Workload read_traffic(const Value& table, const StudyFile& file) {
  const Value* log = table.find("requests");
  if (log == nullptr) {
    return read_lengths(table);
  }
  if (table.find("input") != nullptr || table.find("output") != nullptr) {
    log->fail("a request log has its own lengths; leave input and output out");
  }
  return logged_lengths(path_beside(file.path, log->as_text()));
}

std::vector<MixEntry> read_mix(const StudyFile& file) {
  const Value& document = file.document;
  LatencyLimits common;
  if (const Value* limits = document.find("limits")) {
    limits->allow_keys({"ttft", "tpot"});
    common = read_limits(*limits, {});
  }
  const std::vector<Value> tables = one_or_more(document.at("workload"));
  if (tables.size() > most_workloads) {
    tables.back().fail(fmt::format("a mix takes at most {} workloads; merge some", most_workloads));
  }
  std::vector<MixEntry> mix;
  double total = 0;
  for (const Value& table : tables) {
    table.allow_keys({"input", "output", "requests", "share", "ttft", "tpot"});
    const bool alone = tables.size() == 1 && table.find("share") == nullptr;
    mix.push_back({read_traffic(table, file), alone ? 1 : table.at("share").as_number(1e-9, 1e12),
                   read_limits(table, common)});
    total += mix.back().share;
  }
  for (MixEntry& entry : mix) {
    entry.share /= total;
  }
  return mix;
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
  document.allow_keys(concatenated({heading_keys,
                                    deployment_keys,
                                    {"model", "concurrency", "workload", "limits", "demand",
                                     "economics", "prices", "candidate"}}));
  plan.model = read_served_model(document.at("model"), document, file);
  plan.model.search_layouts |= document.find("layout") == nullptr;
  plan.mix = read_mix(file);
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
