#include "scenarios/studies/compare/comparison.hpp"

#include <set>

#include <fmt/core.h>

namespace fabricast {
namespace {

WhatIfResult summarise(const std::vector<Pairing>& pairings, const Simulations& simulations) {
  std::vector<Sample> subjects;
  std::vector<Sample> baselines;
  std::vector<Sample> gains;
  for (const Pairing& pairing : pairings) {
    const std::optional<Sample> subject = simulations.outcome(pairing.subject).throughput();
    const std::optional<Sample> baseline = simulations.outcome(*pairing.baseline).throughput();
    if (subject && baseline) {
      subjects.push_back(*subject);
      baselines.push_back(*baseline);
      gains.push_back(gain_of(subjects.back(), baselines.back()));
    }
  }
  if (gains.empty()) {
    return {};
  }
  return {.gain = GainSummary{gains.size(), mean_of(gains).figure(), least_of(gains).value,
                              greatest_of(gains).value},
          .output_tok_s = mean_of(subjects).size,
          .baseline_output_tok_s = mean_of(baselines).size};
}

/// The grid's cells on one fabric, each with its like on the first.
std::vector<Pairing> against_first(Selection grid, std::size_t fabric) {
  const std::size_t first = grid.fabrics.front();
  grid.fabrics = {fabric};
  std::vector<Pairing> pairings;
  for (const Cell& cell : grid.cells()) {
    pairings.push_back({cell, Cell{first, cell.model, cell.lengths, cell.load}});
  }
  return pairings;
}

/// Of a cell that fits.
void add_costs(const Scenario& scenario, const FabricSpec& fabric, CellResult& result) {
  if (fabric.cost.price.value_or(0) > 0) {
    result.cost_per_million = cost_of(scenario.economics, fabric, result.outcome).figure();
  }
  if (scenario.training && scenario.training->tokens) {
    result.job_time = scenario.training->time_at(result.outcome.training->step.tok_s);
    if (result.cost_per_million) {
      result.job_cost = result.cost_per_million->value * *scenario.training->tokens / 1e6;
    }
  }
}

void add_grid(const Scenario& scenario, const Simulations& simulations, Comparison& comparison) {
  bool any_fits = false;
  // One warning for each fabric and model is enough.
  std::set<std::pair<std::size_t, std::size_t>> refused;
  for (const std::size_t fabric : scenario.grid.fabrics) {
    warn_of_invented_gpu(scenario.fabrics[fabric], comparison.warnings);
    const std::vector<Pairing> pairings = against_first(scenario.grid, fabric);
    for (const auto& [cell, first] : pairings) {
      CellResult result{simulations.outcome(cell)};
      if (const std::optional<Sample> own = result.outcome.throughput()) {
        any_fits = true;
        add_costs(scenario, scenario.fabrics[fabric], result);
        const Outcome& baseline = simulations.outcome(*first);
        if (const std::optional<Sample> other = baseline.throughput()) {
          result.gain = gain_of(*own, *other).figure();
          const std::size_t gpus = result.outcome.gpu_count();
          if (const std::size_t others = baseline.gpu_count(); gpus != others) {
            comparison.warnings.add(fmt::format("the gain sets {} GPUs of {} against {} of {}",
                                                gpus, scenario.fabrics[fabric].id, others,
                                                scenario.fabrics[first->fabric].id));
          }
        }
      } else if (refused.emplace(fabric, cell.model).second) {
        comparison.warnings.add(
            fmt::format("on {}: {}", scenario.fabrics[fabric].id, result.outcome.refusal));
      }
      comparison.cells[cell] = std::move(result);
    }
    comparison.gains.push_back(summarise(pairings, simulations).gain);
  }
  comparison.gains.erase(comparison.gains.begin());
  if (!any_fits) {
    throw DoesNotFit(comparison.cells.begin()->second.outcome.refusal);
  }
}

}  // namespace

Comparison compare(Scenario scenario, const Workers& workers) {
  Simulations simulations(scenario, workers);
  Comparison comparison{.warnings = scenario.warnings};
  for (const FabricSpec& fabric : scenario.fabrics) {
    comparison.warnings.add(fabric.warnings);
  }
  comparison.warnings.add(simulations.warnings());
  add_grid(scenario, simulations, comparison);
  for (const Claim& claim : scenario.claims) {
    comparison.claims.push_back(judge(claim, simulations));
  }
  for (const WhatIf& what_if : scenario.what_ifs) {
    WhatIfResult& result =
        comparison.what_ifs.emplace_back(summarise(what_if.measure.pairings, simulations));
    result.name = what_if.name;
    if (!result.gain) {
      comparison.warnings.add(
          fmt::format("the what-if '{}' has no case that fits on both sides", what_if.name));
    }
    const std::optional<GainSummary>& first = comparison.what_ifs.front().gain;
    if (result.gain && first && first->mean.value > 0.01) {
      result.share_left = result.gain->mean.value / first->mean.value;
    }
  }
  comparison.decision = decide(scenario, simulations, workers);
  return comparison;
}

}  // namespace fabricast
