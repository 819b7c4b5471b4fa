#include "tools/report/comparison_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

/// Up to so many cells, each gets a line of its own.
constexpr std::size_t most_listed = 24;

std::string gain_sentence(const std::string& fabric, const std::string& first,
                          const std::optional<GainSummary>& gain) {
  if (!gain) {
    return fmt::format("No workload fits both {} and {}.", fabric, first);
  }
  const auto [mean, interval] = gain->mean;
  const std::string size = std::abs(mean) < 0.005
                               ? "as many output tokens/s as"
                               : fmt::format("{} {} output tokens/s than", percent(std::abs(mean)),
                                             mean > 0 ? "more" : "fewer");
  return fmt::format("{} should serve {} {} (80% interval: {} to {}).", fabric, size, first,
                     gain_text(interval.low), gain_text(interval.high));
}

std::string claims_sentence(const std::vector<ClaimVerdict>& claims) {
  std::vector<std::string> counts;
  for (const std::optional<bool> holds : {std::optional(true), std::optional(false), {}}) {
    const auto count =
        std::ranges::count(claims, holds, [](auto& claim) { return claim.deciding().holds; });
    std::string verb = verdict_text(holds);
    if (holds.has_value() && count > 1) {
      verb.pop_back();
    }
    if (count > 0) {
      counts.push_back(fmt::format("{} {}", count, verb));
    }
  }
  const auto leaning = std::ranges::count_if(claims, [](const ClaimVerdict& claim) {
    return !claim.deciding().holds.has_value() && claim.holds_without_errors();
  });
  return fmt::format(
      "Claims: {}{}.", join(counts, ", "),
      leaning > 0 ? fmt::format(" ({} would hold but for the error bars)", leaning) : "");
}

std::string cell_table(const Scenario& scenario, const Comparison& comparison) {
  const Selection& grid = scenario.grid;
  const bool one_case = grid.models.size() == 1 && grid.lengths.size() == 1;
  Rows rows{{"model", "workload", "load", "fabric", "layout", "tokens/s", "gain (80% interval)",
             "TTFT ms", "TPOT ms", "comm", "bottleneck"}};
  std::set<std::string> layouts;
  // The fabrics of one case stand together.
  for (Cell cell : Selection{{0}, grid.models, grid.lengths, grid.loads}.cells()) {
    for (const std::size_t fabric : grid.fabrics) {
      cell.fabric = fabric;
      const CellResult& result = comparison.cells.at(cell);
      std::vector<std::string> row{
          scenario.models[cell.model].name, lengths_text(scenario.lengths[cell.lengths]),
          load_text(scenario.loads[cell.load]), scenario.fabrics[fabric].id};
      if (const std::optional<Prediction>& run = result.outcome.prediction) {
        const bool has_gain = result.gain && fabric != grid.fabrics.front();
        const std::string layout = layout_text(run->layout, result.outcome.attention_dp);
        layouts.insert(layout);
        row.insert(row.end(), {layout, figure_text(run->output_tok_s),
                               has_gain ? with_interval(*result.gain, gain_text) : "",
                               figure_text(in_ms(run->ttft)), figure_text(in_ms(run->tpot)),
                               percent(run->communication_share), to_text(run->bottleneck)});
      } else {
        row.insert(row.end(), {"-", "-", "", "-", "-", "-", "does not fit"});
      }
      rows.body.push_back(row);
    }
  }
  const auto drop_columns = [&](int first, int end) {
    rows.header.erase(rows.header.begin() + first, rows.header.begin() + end);
    for (std::vector<std::string>& row : rows.body) {
      row.erase(row.begin() + first, row.begin() + end);
    }
  };
  // What every row shares is said once.
  std::vector<std::string> shared;
  if (one_case) {
    shared = {rows.body.front()[0], rows.body.front()[1] + " tokens in/out"};
  }
  if (layouts.size() == 1) {
    shared.push_back(*layouts.begin());
    drop_columns(4, 5);
  }
  drop_columns(0, one_case ? 2 : 0);
  return (shared.empty() ? "" : wrapped(join(shared, ", ") + ":")) + terminal_table(rows);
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
      const auto& [outcome, gain] = comparison.cells.at(cell);
      peak = std::max(peak, outcome.prediction ? outcome.prediction->output_tok_s : 0);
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
  if (comparison.cells.size() <= most_listed || fabrics.size() == 1 || one_case) {
    return cell_table(scenario, comparison);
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

std::vector<std::string> answer_of(const Scenario& scenario, const Comparison& comparison) {
  const std::vector<std::size_t>& fabrics = scenario.grid.fabrics;
  std::vector<std::string> sentences;
  for (std::size_t index = 1; index < fabrics.size(); ++index) {
    const std::optional<GainSummary>& gain = comparison.gains[index - 1];
    sentences.push_back(gain_sentence(title_of(scenario.fabrics[fabrics[index]]),
                                      title_of(scenario.fabrics[fabrics.front()]), gain));
    if (gain && gain->cells > 1) {
      sentences.push_back(fmt::format("That is the mean of {} simulated cases, from {} to {}.",
                                      gain->cells, gain_text(gain->least),
                                      gain_text(gain->greatest)));
    }
  }
  if (!comparison.claims.empty()) {
    sentences.push_back(claims_sentence(comparison.claims));
  }
  return sentences;
}

std::string load_name(const Scenario& scenario) {
  const auto is_rate = [&](std::size_t load) { return scenario.loads[load].is_open(); };
  return std::ranges::any_of(scenario.grid.loads, is_rate) ? "load" : "concurrency";
}

std::string verdict_text(std::optional<bool> holds) {
  return !holds ? "cannot be told" : (*holds ? "holds" : "fails");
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
  std::string text = wrapped(scenario.heading.name);
  if (const std::vector<std::string> answer = answer_of(scenario, comparison); !answer.empty()) {
    text += wrapped(join(answer, " "));
  }
  text += "\n" + cells_text(scenario, comparison);
  if (!comparison.claims.empty()) {
    text += "\n" + claims_text(comparison.claims);
  }
  if (!comparison.what_ifs.empty()) {
    text += "\n" + terminal_table(what_if_rows(comparison));
    text += wrapped("The last two columns: each side's tokens/s against the first row. " +
                    scenario.what_if_about);
  }
  if (!scenario.heading.assumptions.empty()) {
    text += "\n" + wrapped("Assumptions: " + join(scenario.heading.assumptions, " "));
  }
  return text;
}

}  // namespace fabricast
