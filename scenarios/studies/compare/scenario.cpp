#include "scenarios/studies/compare/scenario.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/compare/selector.hpp"
#include "topologies/spec/doubtful_figures.hpp"

namespace fabricast {
namespace {

std::vector<std::string> measure_keys() {
  return concatenated({Selector::keys(), {"metric", "training", "gain_over", "ratio_to"}});
}

std::vector<std::string> check_keys() {
  return concatenated({measure_keys(),
                       {"name", "minus", "take", "within"},
                       {test_names.names.begin(), test_names.names.end()}});
}

Metric read_metric(const Value& keys) {
  const Value* metric = keys.find("metric");
  return metric != nullptr ? metric_names.parse(metric->as_text(), metric->place())
                           : Metric::output_tok_s;
}

TrainingTask read_task(const Value& table) {
  table.allow_keys(training_task_keys());
  return read_training_task(table);
}

/// Makes both lists equally long, by repeating a single entry.
void match(std::vector<std::size_t>& own, std::vector<std::size_t>& other, std::string_view key,
           const Value& baseline) {
  if (own.size() == 1 || other.size() == 1) {
    const std::size_t longer = std::max(own.size(), other.size());
    own.resize(longer, std::size_t{own.front()});
    other.resize(longer, std::size_t{other.front()});
  } else if (own.size() != other.size()) {
    baseline.fail(fmt::format("{} {} cannot be paired with {}; list as many on both sides, or one",
                              own.size(), key, other.size()));
  }
}

class ScenarioReader {
 public:
  ScenarioReader(const StudyFile& file, const FabricSource& command_line)
      : document_(file.document),
        scenario_{.heading = read_heading(file), .economics = read_economics(file.document)},
        selector_(file, command_line, scenario_) {}

  Scenario read() {
    document_.allow_keys(concatenated({heading_keys,
                                       Selector::keys(),
                                       {"calibration", "economics", "fabric", "model", "claim",
                                        "what_if", "prices", "training"}}));
    if (const Value* training = document_.find("training")) {
      scenario_.training = read_task(*training);
    }
    scenario_.grid = selector_.select(Value::table());
    cells_ = scenario_.grid.cells(document_.place()).size();
    for (const Value& claim : tables_at(document_, "claim")) {
      scenario_.claims.push_back(read_claim(claim));
    }
    if (const Value* what_if = document_.find("what_if")) {
      read_what_ifs(*what_if);
    }
    scenario_.warnings.add(selector_.unused_definitions());
    return std::move(scenario_);
  }

 private:
  Selection select(const Value& keys, Metric metric) {
    Selection selection = selector_.select(keys);
    if (!needs_serving(metric)) {
      selection.lengths.resize(1);
      selection.loads.resize(1);
      selection.models.resize(metric == Metric::train_tok_s ? selection.models.size() : 1);
    }
    for (const std::size_t index : selection.fabrics) {
      const FabricSpec& fabric = scenario_.fabrics[index];
      if (metric == Metric::cost_per_million_tokens && fabric.cost.price.value_or(0) <= 0) {
        keys.fail(fmt::format("{} has no price; give it one under [prices]", fabric.id));
      }
    }
    return selection;
  }

  Measure read_measure(const Value& keys) {
    Measure measure{.metric = read_metric(keys), .place = keys.place()};
    measure.baseline_metric = measure.metric;
    Selection own = select(keys, measure.metric);
    const Value* gain_over = keys.find("gain_over");
    const Value* ratio_to = keys.find("ratio_to");
    if (gain_over != nullptr && ratio_to != nullptr) {
      ratio_to->fail("give gain_over or ratio_to, not both");
    }
    std::vector<Cell> baselines;
    if (const Value* baseline = gain_over != nullptr ? gain_over : ratio_to) {
      baseline->allow_keys(concatenated({Selector::keys(), {"metric"}}));
      const Value other_keys = overlaid(keys, *baseline);
      measure.relation = gain_over != nullptr ? Relation::gain : Relation::ratio;
      measure.baseline_metric = read_metric(other_keys);
      if (measure.baseline_metric == Metric::fits || measure.metric == Metric::fits) {
        baseline->fail("'fits' is 1 or 0 and has no ratio; test it on its own");
      }
      Selection other = select(other_keys, measure.baseline_metric);
      match(own.fabrics, other.fabrics, "fabrics", *baseline);
      match(own.models, other.models, "models", *baseline);
      match(own.lengths, other.lengths, "workloads", *baseline);
      match(own.loads, other.loads, "concurrencies", *baseline);
      baselines = other.cells(keys.place());
    }
    if (measure.metric == Metric::train_tok_s || measure.baseline_metric == Metric::train_tok_s) {
      const bool inherited = scenario_.training && keys.find("training") == nullptr;
      measure.training = inherited ? *scenario_.training : read_task(keys.at("training"));
    }
    for (const Cell& cell : own.cells(keys.place())) {
      const std::size_t index = measure.pairings.size();
      measure.pairings.push_back(
          {cell, baselines.empty() ? std::nullopt : std::optional(baselines[index])});
    }
    cells_ += measure.pairings.size();
    if (cells_ > most_cells) {
      keys.fail(fmt::format("the scenario has more than {} cells in all; split it", most_cells));
    }
    return measure;
  }

  static void read_test(const Value& keys, Check& check) {
    std::vector<Test> given;
    for (const std::string_view name : test_names.names) {
      if (const Value* threshold = keys.find(name)) {
        given.push_back(test_names.parse(name, threshold->place()));
        check.claimed = threshold->as_number();
      }
    }
    if (given.size() != 1) {
      keys.fail("give exactly one of at_least, above, at_most, below and about");
    }
    check.test = given.front();
    if (check.test == Test::about) {
      check.within = keys.at("within").as_number(0, 1);
    }
    // Unless the file says otherwise, a bound is claimed for every cell.
    const Aggregate worst = check.test <= Test::above ? Aggregate::min : Aggregate::max;
    const Value* take = keys.find("take");
    check.take = take != nullptr ? aggregate_names.parse(take->as_text(), take->place())
                                 : (check.test == Test::about ? Aggregate::mean : worst);
  }

  Check read_check(const Value& keys) {
    Check check{.name = read_label(keys.at("name")), .measure = read_measure(keys)};
    read_test(keys, check);
    if (const Value* minus = keys.find("minus")) {
      minus->allow_keys(measure_keys());
      check.minus = read_measure(overlaid(keys, *minus));
      if (check.take != Aggregate::mean &&
          check.minus->pairings.size() != check.measure.pairings.size()) {
        minus->fail(R"(select as many cells here as in the claim, or write take = "mean")");
      }
    }
    return check;
  }

  Claim read_claim(const Value& table) {
    table.allow_keys(concatenated({check_keys(), {"check"}}));
    Claim claim{.name = read_label(table.at("name"))};
    for (const Value& check : tables_at(table, "check")) {
      check.allow_keys(check_keys());
      claim.checks.push_back(read_check(overlaid(table, check)));
    }
    if (claim.checks.empty()) {
      claim.checks.push_back(read_check(table));
    }
    return claim;
  }

  void read_what_ifs(const Value& table) {
    const std::vector<std::string> keys = concatenated({Selector::keys(), {"gain_over"}});
    table.allow_keys(concatenated({keys, {"about", "case"}}));
    scenario_.what_if_about = join(texts_at(table, "about"), " ");
    for (const Value& own : one_or_more(table.at("case"))) {
      own.allow_keys(concatenated({keys, {"name"}}));
      const Measure measure = read_measure(overlaid(table, own));
      if (measure.relation != Relation::gain) {
        own.fail("say what the case is held against, as in gain_over = { fabrics = \"NAME\" }");
      }
      scenario_.what_ifs.push_back({read_label(own.at("name")), measure});
    }
  }

  const Value& document_;
  Scenario scenario_;
  Selector selector_;
  std::size_t cells_ = 0;
};

std::vector<std::size_t> positions(std::size_t count) {
  std::vector<std::size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

StudyFile open_scenario(const std::string& name) {
  return open_study(name, "scenario", "scenarios/studies/compare/shipped");
}

Scenario read_scenario(const StudyFile& file, const FabricSource& command_line) {
  Scenario scenario = ScenarioReader(file, command_line).read();
  scenario.warnings.add(doubtful_figures(file.document));
  return scenario;
}

Scenario side_by_side(const std::vector<FabricSource>& fabrics, const Deployment& deployment,
                      const std::vector<Workload>& workloads) {
  Scenario scenario{.models = {{deployment.model.id, deployment}},
                    .lengths = {workloads.front()},
                    .loads = workloads,
                    .grid = {positions(fabrics.size()), {0}, {0}, positions(workloads.size())}};
  std::vector<std::string> names;
  for (const FabricSource& source : fabrics) {
    FabricSpec spec = load_fabric_spec(source);
    if (std::ranges::count(names, spec.id) > 0) {
      spec.id = source.fabric;
    }
    names.push_back(spec.id);
    scenario.fabrics.push_back(std::move(spec));
  }
  scenario.heading.name = fmt::format("{} on {}", deployment.model.id, join(names, ", "));
  return scenario;
}

}  // namespace fabricast
