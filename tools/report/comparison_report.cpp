#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/statistics.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"
#include "tools/report/comparison_text.hpp"
#include "tools/report/page.hpp"
#include "tools/report/reports.hpp"

namespace fabricast {
namespace {

class ComparisonReport {
 public:
  ComparisonReport(const Scenario& scenario, const Comparison& comparison)
      : scenario_(scenario),
        comparison_(comparison),
        grid_(scenario.grid),
        cases_(Selection{{0}, grid_.models, grid_.lengths, {0}}.cells()),
        page_(scenario.heading, comparison.warnings, answer_of(scenario, comparison)) {}

  std::string write() {
    add_decision();
    add_what_ifs();
    add_fabrics(true);
    add_verdicts();
    page_.measurements(comparison_.decision.value_or(PurchaseDecision()).measure_next);
    page_.start_details();
    add_fabrics(false);
    if (lists_each_cell(scenario_, comparison_)) {
      const auto [shared, rows] = cell_rows(scenario_, comparison_);
      page_.section("Each case", shared);
      page_.table(rows);
    }
    if (!scenario_.training) {
      add_gains();
      add_throughput();
      add_time();
    }
    add_claims();
    add_assumptions();
    return page_.finish();
  }

 private:
  [[nodiscard]] const CellResult& at(Cell cell, std::size_t fabric, std::size_t load) const {
    cell.fabric = fabric;
    cell.load = load;
    return comparison_.cells.at(cell);
  }

  /// With the bottleneck that accounts for the most communication over the fabric's cells.
  void add_fabric(std::size_t fabric) {
    std::map<Bottleneck, double> weights;
    std::vector<double> shares;
    for (const auto& [cell, result] : comparison_.cells) {
      if (const auto& run = result.outcome.prediction; run && cell.fabric == fabric) {
        weights[run->bottleneck] += run->communication_share;
        shares.push_back(run->communication_share);
      } else if (const auto& job = result.outcome.training; job && cell.fabric == fabric) {
        weights[job->step.bottleneck] += job->step.communication_share;
        shares.push_back(job->step.communication_share);
      }
    }
    const auto most = std::ranges::max_element(weights, {}, [](auto& it) { return it.second; });
    page_.fabric(scenario_.fabrics[fabric], mean(shares),
                 most == weights.end() ? Bottleneck() : most->first);
  }

  /// The two that the decision is between, or the others.
  void add_fabrics(bool leaders) {
    const std::optional<PurchaseDecision>& decision = comparison_.decision;
    std::vector<std::size_t> shown = grid_.fabrics;
    std::erase_if(shown, [&](std::size_t fabric) {
      return leaders != (decision ? fabric == decision->baseline || fabric == decision->contender
                                  : fabric == grid_.fabrics.front());
    });
    if (!shown.empty()) {
      page_.section(leaders ? "The systems" : "The other systems",
                    "A link or part that limits communication is marked in red.");
    }
    for (const std::size_t fabric : shown) {
      add_fabric(fabric);
    }
  }

  void add_decision() {
    if (!comparison_.decision) {
      return;
    }
    const PurchaseDecision& decision = *comparison_.decision;
    const std::string& contender = scenario_.fabrics[decision.contender].id;
    const std::string& baseline = scenario_.fabrics[decision.baseline].id;
    const Standing& last = decision.standings.back();
    page_.section(fmt::format("What {} gains over {}", contender, baseline));
    Rows rows{
        {"", "more tokens/s (80% interval)", last.cost_ratio ? "better buy" : "faster", "chance"}};
    if (last.break_even_price) {
      rows.header.push_back("stops paying above, " + scenario_.economics.currency);
    }
    for (const Standing& standing : decision.standings) {
      rows.body.push_back(
          {effort_text(standing.effort), with_interval(standing.gain, gain_text),
           standing.contender_leads() ? contender : baseline, chance_text(standing.chance),
           standing.break_even_price ? with_interval(*standing.break_even_price, estimate_text)
                                     : ""});
    }
    rows.stressed.insert(rows.body.size() - 1);
    page_.table(rows);
  }

  void add_verdicts() {
    if (comparison_.claims.empty()) {
      return;
    }
    page_.section("The claims");
    Rows rows{{"claim", "simulated (80% interval)", "verdict"}};
    for (const ClaimVerdict& claim : comparison_.claims) {
      rows.verdicts[rows.body.size()] = claim.deciding().holds;
      rows.body.push_back({claim.name,
                           claim.checks.size() > 1 ? "in " + counted(claim.checks.size(), "part")
                                                   : simulated_text(claim.deciding()),
                           verdict_text(claim.deciding().holds)});
    }
    page_.table(rows);
  }

  /// The loads stand evenly spaced, since "max" has no place on a scale.
  [[nodiscard]] Axis load_axis() const {
    Axis axis{.label = load_name(scenario_)};
    std::vector<std::string> names;
    for (const std::size_t load : grid_.loads) {
      axis.ticks.push_back(static_cast<double>(names.size()));
      names.push_back(load_text(scenario_.loads[load]));
    }
    if (names.size() == 1) {
      axis.ticks = {-1, 0, 1};
    }
    axis.tick_text = [names](double tick) {
      return tick < 0 || tick >= static_cast<double>(names.size())
                 ? ""
                 : names[static_cast<std::size_t>(tick)];
    };
    return axis;
  }

  [[nodiscard]] Series throughput_series(const Cell& cell, std::size_t fabric) const {
    Series series{scenario_.fabrics[fabric].id};
    for (std::size_t index = 0; index < grid_.loads.size(); ++index) {
      if (const Outcome& outcome = at(cell, fabric, grid_.loads[index]).outcome;
          outcome.prediction) {
        const double tok_s = outcome.prediction->output_tok_s;
        const Interval band = interval_of(*outcome.prediction, outcome.terms);
        series.points.push_back({static_cast<double>(index), tok_s, band.low, band.high});
      }
    }
    return series;
  }

  void add_throughput() {
    page_.section("Tokens per second as users are added",
                  "Higher is better, and the bands are 80% intervals. A workload such as 128/1024 "
                  "means 128 tokens read and 1024 written in each request.");
    std::vector<Chart> panels;
    for (const Cell& cell : cases_) {
      Chart chart{fmt::format("{}, {}", scenario_.models[cell.model].name,
                              lengths_text(scenario_.lengths[cell.lengths])),
                  load_axis(),
                  {.label = "output tokens/s", .from = 0}};
      for (const std::size_t fabric : grid_.fabrics) {
        chart.series.push_back(throughput_series(cell, fabric));
      }
      panels.push_back(std::move(chart));
    }
    const int columns = static_cast<int>(std::min<std::size_t>(3, panels.size()));
    page_.figure(draw_charts(
        panels, {"Output tokens/s against concurrency", columns,
                 columns == 1 ? 640.0 : 900.0 / columns, columns == 3 ? 200.0 : 320.0}));
  }

  void add_gains() {
    if (grid_.fabrics.size() < 2) {
      return;
    }
    const std::string& first = scenario_.fabrics[grid_.fabrics.front()].id;
    page_.section("Where the gain is", fmt::format("Output tokens/s compared with {}.", first));
    std::vector<std::string> columns(grid_.loads.size());
    std::ranges::transform(grid_.loads, columns.begin(),
                           [&](std::size_t load) { return load_text(scenario_.loads[load]); });
    for (std::size_t index = 1; index < grid_.fabrics.size(); ++index) {
      std::vector<HeatRow> rows;
      for (const Cell& cell : cases_) {
        rows.push_back(
            {lengths_text(scenario_.lengths[cell.lengths]), scenario_.models[cell.model].name});
        for (const std::size_t load : grid_.loads) {
          const CellResult& result = at(cell, grid_.fabrics[index], load);
          const std::optional<Figure>& gain = result.gain;
          rows.back().cells.push_back(
              gain ? HeatCell{gain->value, gain_text(gain->value), with_interval(*gain, gain_text)}
                   : HeatCell{.text = result.outcome.prediction ? "only it fits" : "no fit"});
        }
      }
      page_.figure(draw_heat_map(load_name(scenario_), columns, rows),
                   fmt::format("The gain of {} over {}. Rows give the tokens in and out.",
                               scenario_.fabrics[grid_.fabrics[index]].id, first));
    }
  }

  void add_time() {
    const std::size_t load = grid_.loads[grid_.loads.size() * 2 / 3];
    page_.section("Where the time goes",
                  fmt::format("The time that the same work takes at {} {}; shorter is "
                              "better. A fabric can shorten only the last two parts, in "
                              "which GPUs wait for each other.",
                              load_name(scenario_), load_text(scenario_.loads[load])));
    std::vector<StackedBar> bars;
    for (const Cell& cell : cases_) {
      const std::string group = fmt::format("{}, {}", scenario_.models[cell.model].name,
                                            lengths_text(scenario_.lengths[cell.lengths]));
      std::optional<double> first_tok_s;
      for (const std::size_t fabric : grid_.fabrics) {
        if (const auto& run = at(cell, fabric, load).outcome.prediction) {
          first_tok_s = first_tok_s.value_or(run->output_tok_s);
          bars.push_back(time_bar(run->shares, *first_tok_s / run->output_tok_s,
                                  {.label = scenario_.fabrics[fabric].id,
                                   .group = group,
                                   .note = percent(run->communication_share) + " on the fabric"}));
        }
      }
    }
    page_.figure(draw_time_bars(bars));
  }

  void add_claims() {
    if (comparison_.claims.empty()) {
      return;
    }
    page_.section("The claims, and why",
                  "A claim holds if the whole interval passes its test and fails if none of it "
                  "does. Otherwise it cannot be told.");
    Rows rows{{"claim", "claimed", "simulated (80% interval)", "verdict"}};
    for (const ClaimVerdict& claim : comparison_.claims) {
      const bool has_parts = claim.checks.size() > 1;
      const std::string name =
          fmt::format("{}. {}", &claim - comparison_.claims.data() + 1, claim.name);
      rows.stressed.insert(rows.body.size());
      if (has_parts) {
        rows.verdicts[rows.body.size()] = claim.deciding().holds;
        rows.body.push_back({name, "", "", verdict_text(claim.deciding().holds)});
      }
      for (const CheckVerdict& verdict : claim.checks) {
        const Check& check = verdict.check;
        rows.verdicts[rows.body.size()] = verdict.holds;
        rows.body.push_back(
            {has_parts ? "– " + check.name : name,
             claimed_text(check) + (check.within > 0 ? ", within " + percent(check.within) : ""),
             simulated_text(verdict), verdict_text(verdict.holds)});
        rows.body.push_back({fmt::format("Why: {}.", verdict.reason)});
      }
    }
    page_.table(rows);
  }

  void add_what_ifs() {
    if (!comparison_.what_ifs.empty()) {
      page_.section("What if",
                    scenario_.what_if_about +
                        " The last three columns hold each case against the first: how much of its "
                        "gain is left, and how each system's tokens/s change.");
      page_.table(what_if_rows(comparison_));
    }
  }

  void add_assumptions() {
    std::vector<std::string> items;
    for (const std::size_t index : grid_.models) {
      const ServedModel& model = scenario_.models[index];
      const Outcome& outcome = at({.model = index, .lengths = grid_.lengths.front()},
                                  grid_.fabrics.front(), grid_.loads.front())
                                   .outcome;
      const std::string layout =
          outcome.prediction ? ", " + layout_text(outcome.prediction->layout, false) : "";
      items.push_back(
          scenario_.training
              ? fmt::format("{}: {}.", model.name, job_text(scenario_.training->jobs.front()))
              : fmt::format("{}: {}{}.", model.name, deployment_text(model.deployment),
                            model.search_layouts ? ", the best layout in each case" : layout));
    }
    if (std::ranges::any_of(scenario_.fabrics,
                            [](auto& it) { return it.cost.price.has_value(); })) {
      items.push_back(economics_text(scenario_.economics));
    }
    items.emplace_back("Means of gains are geometric.");
    page_.assumptions(items);
    Rows rows{{"system", "parts", "settings"}};
    for (const FabricSpec& fabric : scenario_.fabrics) {
      rows.body.push_back({title_of(fabric), parts_text(fabric), settings_text(fabric)});
    }
    page_.table(rows);
  }

  const Scenario& scenario_;
  const Comparison& comparison_;
  const Selection& grid_;
  /// Each model with each workload.
  std::vector<Cell> cases_;
  Page page_;
};

}  // namespace

std::string comparison_report(const Scenario& scenario, const Comparison& comparison) {
  return ComparisonReport(scenario, comparison).write();
}

}  // namespace fabricast
