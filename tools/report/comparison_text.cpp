#include "tools/report/comparison_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

/// Up to so many cells, each gets a line of its own.
constexpr std::size_t most_listed = 24;

/// A blank cell is "-".
std::vector<std::string> serving_row(const Outcome& outcome, bool tails) {
  if (!outcome.prediction) {
    return {"-", "-", "-", "-", "-", "-", "-", "does not fit"};
  }
  const Prediction& run = *outcome.prediction;
  return {figure_text(in_ms(run.ttft)),
          tails ? figure_text(in_ms(run.ttft_p99)) : "-",
          figure_text(in_ms(run.tpot)),
          tails ? figure_text(in_ms(run.tpot_p99)) : "-",
          run.within_limits ? percent(*run.within_limits) : "-",
          run.prefix_hit_rate > 0 ? percent(run.prefix_hit_rate) : "-",
          percent(run.communication_share),
          to_text(run.bottleneck)};
}

std::vector<std::string> training_row(const CellResult& result) {
  if (!result.outcome.training) {
    return {"-", "-", "-", "-", "does not fit"};
  }
  const TrainingStep& step = result.outcome.training->step;
  return {figure_text(in_ms(step.time)), result.job_time ? long_time_text(*result.job_time) : "-",
          result.job_cost ? estimate_text(*result.job_cost) : "-",
          percent(step.communication_share), to_text(step.bottleneck)};
}

std::vector<std::string> cell_row(const Scenario& scenario, const Cell& cell,
                                  const CellResult& result) {
  const Outcome& outcome = result.outcome;
  const Workload workload = scenario.workload(cell);
  const std::optional<Sample> throughput = outcome.throughput();
  const bool has_gain = result.gain && cell.fabric != scenario.grid.fabrics.front();
  return concatenated(
      {{scenario.models[cell.model].name,
        scenario.training ? "-" : lengths_text(workload) + " tokens in/out",
        outcome.prediction ? layout_text(outcome.prediction->layout, outcome.attention_dp)
        : outcome.training ? layout_text(outcome.training->job)
                           : "-",
        scenario.training ? "-" : load_text(workload), scenario.fabrics[cell.fabric].id,
        throughput ? figure_text(throughput->size) : "-",
        has_gain ? with_interval(*result.gain, gain_text) : ""},
       scenario.training ? training_row(result)
                         : serving_row(outcome, workload.log || workload.is_open())});
}

/// A row for each model and workload, and a column for each load.
Rows gain_rows(const Scenario& scenario, const Comparison& comparison, std::size_t fabric) {
  const Selection& grid = scenario.grid;
  Rows rows{{"gain at " + load_name(scenario), "in/out"}};
  for (const std::size_t load : grid.loads) {
    rows.header.push_back(load_text(scenario.loads[load]));
  }
  rows.header.emplace_back("peak tok/s");
  for (Cell cell : Selection{{fabric}, grid.models, grid.lengths, {0}}.cells()) {
    std::vector<std::string> row{
        cell.lengths == grid.lengths.front() ? scenario.models[cell.model].name : "",
        lengths_text(scenario.lengths[cell.lengths])};
    double peak = 0;
    for (const std::size_t load : grid.loads) {
      cell.load = load;
      const CellResult& result = comparison.cells.at(cell);
      const std::optional<Figure>& gain = result.gain;
      peak = std::max(peak, result.outcome.tok_s());
      row.push_back(gain ? fmt::format("{}%", std::lround(gain->value * 100)) : "-");
    }
    row.push_back(peak > 0 ? figure_text(peak) : "does not fit");
    rows.body.push_back(row);
  }
  return rows;
}

std::string cells_text(const Scenario& scenario, const Comparison& comparison) {
  const std::vector<std::size_t>& fabrics = scenario.grid.fabrics;
  const bool one_case = scenario.grid.models.size() == 1 && scenario.grid.lengths.size() == 1;
  if (comparison.cells.size() <= most_listed || fabrics.size() == 1 || one_case ||
      lists_each_cell(scenario, comparison)) {
    const auto [shared, rows] = cell_rows(scenario, comparison);
    return (shared.empty() ? "" : wrapped(shared + ":")) + terminal_table(rows);
  }
  std::vector<std::string> tables;
  for (std::size_t index = 1; index < fabrics.size(); ++index) {
    tables.push_back((fabrics.size() > 2 ? scenario.fabrics[fabrics[index]].id + ":\n" : "") +
                     terminal_table(gain_rows(scenario, comparison, fabrics[index])));
  }
  return join(tables, "\n");
}

std::string claims_text(const std::vector<ClaimVerdict>& claims) {
  Rows rows{{"claim", "claimed", "simulated (80% interval)", "verdict"}};
  std::string reasons;
  for (const ClaimVerdict& claim : claims) {
    const std::size_t number = &claim - claims.data() + 1;
    const CheckVerdict& deciding = claim.deciding();
    const std::string name = fmt::format("#{} {}", number, claim.name);
    if (claim.checks.size() > 1) {
      rows.body.push_back({name, "", "", verdict_text(deciding.holds)});
    }
    for (const CheckVerdict& check : claim.checks) {
      const bool part = claim.checks.size() > 1;
      rows.body.push_back({part ? "   " + check.check.name : name, claimed_text(check.check),
                           simulated_text(check), verdict_text(check.holds)});
    }
    if (deciding.holds == false || !deciding.simulated) {
      reasons += wrapped(fmt::format("#{}: {}.", number, deciding.reason), "  ");
    }
  }
  return terminal_table(rows) + reasons;
}

}  // namespace

bool lists_each_cell(const Scenario& scenario, const Comparison& comparison) {
  return scenario.training || std::ranges::any_of(comparison.cells, [&](const auto& entry) {
           const Workload workload = scenario.workload(entry.first);
           const std::optional<Prediction>& run = entry.second.outcome.prediction;
           return workload.log || workload.is_open() || (run && run->within_limits);
         });
}

std::pair<std::string, Rows> cell_rows(const Scenario& scenario, const Comparison& comparison) {
  const Selection& grid = scenario.grid;
  Rows rows{concatenated(
      {{"model", "workload", "layout", "load", "fabric", "tokens/s", "gain (80% interval)"},
       scenario.training
           ? std::vector<std::string>{"step ms", "job time", scenario.economics.currency}
           : std::vector<std::string>{"TTFT ms", "p99", "TPOT ms", "p99", "in limits", "cached"},
       {"comm", "bottleneck"}})};
  // The fabrics of one case stand together.
  for (Cell cell : Selection{{0}, grid.models, grid.lengths, grid.loads}.cells()) {
    for (const std::size_t fabric : grid.fabrics) {
      cell.fabric = fabric;
      rows.body.push_back(cell_row(scenario, cell, comparison.cells.at(cell)));
    }
  }
  // A blank column goes, and one of the first few whose rows all agree is said once.
  constexpr std::size_t descriptions = 3;
  std::vector<std::string> shared;
  for (std::size_t column = rows.header.size(); column-- > 0;) {
    std::set<std::string> texts;
    for (const std::vector<std::string>& row : rows.body) {
      texts.insert(row[column]);
    }
    texts.erase("-");
    if (texts.empty() || (texts.size() == 1 && column < descriptions)) {
      shared.insert(shared.begin(), texts.begin(), texts.end());
      const auto offset = static_cast<std::ptrdiff_t>(column);
      rows.header.erase(rows.header.begin() + offset);
      for (std::vector<std::string>& row : rows.body) {
        row.erase(row.begin() + offset);
      }
    }
  }
  return {join(shared, ", "), rows};
}

std::string load_name(const Scenario& scenario) {
  const auto is_rate = [&](std::size_t load) { return scenario.loads[load].is_open(); };
  return std::ranges::any_of(scenario.grid.loads, is_rate) ? "load" : "concurrency";
}

std::string claimed_text(const Check& check) {
  constexpr std::array<std::string_view, 5> tests{"at least", "above", "at most", "below", "about"};
  return fmt::format("{} {}", tests.at(static_cast<std::size_t>(check.test)),
                     check.measure.relation == Relation::gain
                         ? fmt::format("{:g}%", check.claimed * 100)
                         : fmt::format("{:.10g}", check.claimed));
}

std::string simulated_text(const CheckVerdict& verdict) {
  const bool is_gain = verdict.check.measure.relation == Relation::gain;
  return verdict.simulated ? with_interval(*verdict.simulated, is_gain ? gain_text : figure_text)
                           : "-";
}

Rows what_if_rows(const Comparison& comparison) {
  Rows rows{{"what if", "mean gain (80% interval)", "gain left", "baseline", "contender"}};
  const WhatIfResult& first = comparison.what_ifs.front();
  for (const WhatIfResult& result : comparison.what_ifs) {
    rows.body.push_back({result.name, "-"});
    if (result.gain) {
      rows.body.back() = {
          result.name, with_interval(result.gain->mean, gain_text),
          result.share_left ? fmt::format("{}%", std::lround(*result.share_left * 100)) : "-"};
    }
    if (result.gain && first.gain) {
      rows.body.back().push_back(
          gain_text(result.baseline_output_tok_s / first.baseline_output_tok_s - 1));
      rows.body.back().push_back(gain_text(result.output_tok_s / first.output_tok_s - 1));
    }
  }
  return rows;
}

std::string comparison_text(const Scenario& scenario, const Comparison& comparison) {
  std::string text = terminal_answer(scenario.heading.name, answer_of(scenario, comparison));
  text += "\n" + cells_text(scenario, comparison);
  if (!comparison.claims.empty()) {
    text += "\n" + claims_text(comparison.claims);
  }
  if (!comparison.what_ifs.empty()) {
    text += "\n" + terminal_table(what_if_rows(comparison));
    text += wrapped("The last two columns: each side's tokens/s against the first row. " +
                    scenario.what_if_about);
  }
  if (comparison.decision && !comparison.decision->measure_next.empty()) {
    text += "\nTo measure next:\n" + measurement_lines(comparison.decision->measure_next) + "\n";
  }
  if (!scenario.heading.assumptions.empty()) {
    text += "\n" + wrapped("Assumptions: " + join(scenario.heading.assumptions, " "));
  }
  return text;
}

}  // namespace fabricast
