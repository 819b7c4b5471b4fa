#include "scenarios/studies/compare/simulations.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include <fmt/core.h>

#include "scenarios/workloads/training/training.hpp"

namespace fabricast {
namespace {

constexpr int most_all_to_all_gpus = 256;

/// What one GPU sends and receives per second while the first `gpus` all copy to one another.
Rate duplex_rate(const Fabric& fabric, int gpus) {
  constexpr Bytes each = gib(1);
  Engine engine(fabric.resources());
  for (int src = 0; src < gpus; ++src) {
    for (int dst = 0; dst < gpus; ++dst) {
      if (src != dst) {
        engine.start_transfer(engine.add_path(fabric.route(src, dst).usage, Duration()), each, 0);
      }
    }
  }
  while (engine.next()) {
  }
  return 2 * (gpus - 1.0) * each / engine.now();
}

/// In GB/s, with the errors of the parameters that the routes depend on.
Sample duplex_sample(const Fabric& fabric, int gpus) {
  const auto log = std::make_shared<ParameterLog>();
  Parameters watched = fabric.parameters();
  watched.record_reads(log);
  const Rate rate = duplex_rate(Fabric(fabric.spec(), watched), gpus);
  Sample sample{in_gb_s(rate)};
  for (const std::string& key : log->keys()) {
    Parameters lowered = fabric.parameters();
    Estimate estimate = lowered.estimate(key);
    estimate.value /= std::exp(estimate.uncertainty);
    lowered.set(key, estimate);
    sample.terms[key] = std::log(rate / duplex_rate(Fabric(fabric.spec(), lowered), gpus));
  }
  return sample;
}

Reading read_bandwidth(Metric metric, const Fabric& fabric, const std::string& place) {
  const int gpus = metric == Metric::peer_duplex_gb_s ? 2 : fabric.gpu_count();
  if (fabric.gpu_count() < 2 || gpus > most_all_to_all_gpus) {
    throw InputError(place, fmt::format("{} needs 2 to {} GPUs, and {} has {}; pick another fabric",
                                        metric_names(metric), most_all_to_all_gpus,
                                        fabric.spec().id, fabric.gpu_count()));
  }
  Sample sample = duplex_sample(fabric, gpus);
  const std::string account =
      fmt::format("{} carries {:.0f} GB/s of payload per GPU, both ways summed, among {} GPUs",
                  fabric.spec().id, sample.size, gpus);
  if (metric == Metric::all_to_all_total_tb_s) {
    sample.size *= gpus / 1e3;
  }
  return {sample, account};
}

std::string communication_text(double share, const Bottleneck& bottleneck) {
  const std::string text = fmt::format("{:.0f}% of the time on the fabric", share * 100);
  return share < 0.1 ? text : fmt::format("{}, bottleneck {}", text, to_text(bottleneck));
}

/// Of a run that fits.
std::string account_of(const FabricSpec& fabric, const Outcome& run) {
  if (run.training) {
    const TrainingStep& step = run.training->step;
    return fmt::format("{} trains {:.0f} tok/s ({})", fabric.id, step.tok_s,
                       communication_text(step.communication_share, step.bottleneck));
  }
  const Prediction& served = *run.prediction;
  return fmt::format("{} {} serves {:.{}f} tok/s ({})", fabric.id,
                     layout_text(served.layout, run.attention_dp), served.output_tok_s,
                     served.output_tok_s < 100 ? 1 : 0,
                     communication_text(served.communication_share, served.bottleneck));
}

Reading read_training(const Fabric& fabric, const Model& model, const Measure& measure) {
  const Outcome run = fastest_training(fabric, model, measure.training);
  return {run.throughput(), run.training ? account_of(fabric.spec(), run) : run.refusal};
}

}  // namespace

Sample cost_of(const Economics& economics, const FabricSpec& fabric, const Outcome& run) {
  const bool predicted = run.prediction && !fabric.cost.power;
  const Ownership system{
      *fabric.cost.price,
      system_power(fabric) - (predicted ? below_rating(fabric, *run.prediction) : Power())};
  return ratio_of({token_cost(economics, system, 1).total()}, *run.throughput());
}

Simulations::Simulations(const Scenario& scenario, const Workers& workers) : scenario_(scenario) {
  for (const Cell& cell : scenario.grid.cells()) {
    outcomes_[cell];
  }
  for (const Claim& claim : scenario.claims) {
    for (const Check& check : claim.checks) {
      want(check.measure);
      if (check.minus) {
        want(*check.minus);
      }
    }
  }
  for (const WhatIf& what_if : scenario.what_ifs) {
    want(what_if.measure);
  }
  std::vector<Cell> cells;
  cells.reserve(outcomes_.size());
  for (const auto& [cell, outcome] : outcomes_) {
    cells.push_back(cell);
  }
  run(cells, workers, true);
}

void Simulations::add(const std::vector<Cell>& cells, const Workers& workers,
                      const std::map<Cell, double>& to_beat) {
  std::vector<Cell> fresh;
  for (const Cell& cell : cells) {
    if (outcomes_.try_emplace(cell).second) {
      fresh.push_back(cell);
    }
  }
  run(fresh, workers, false, to_beat);
}

void Simulations::run(const std::vector<Cell>& cells, const Workers& workers, bool must_be_valid,
                      const std::map<Cell, double>& to_beat) {
  while (predictors_.size() < scenario_.fabrics.size()) {
    predictors_.emplace_back(Fabric(scenario_.fabrics[predictors_.size()]));
  }
  const auto run_cell = [&](std::size_t index) {
    const Cell& cell = cells[index];
    const Predictor& predictor = predictors_[cell.fabric];
    const ServedModel& model = scenario_.models[cell.model];
    try {
      outcomes_.at(cell) =
          scenario_.training
              ? fastest_training(predictor.fabric(), model.deployment.model, *scenario_.training)
              : fastest_run(predictor, model, scenario_.workload(cell),
                            to_beat.contains(cell) ? to_beat.at(cell) : 0);
    } catch (const InputError&) {
      if (must_be_valid) {
        throw;
      }
    }
  };
  parallel_for(cells.size(), run_cell, workers);
}

void Simulations::want(const Measure& measure) {
  for (const auto& [subject, baseline] : measure.pairings) {
    if (needs_serving(measure.metric)) {
      outcomes_[subject];
    }
    if (baseline && needs_serving(measure.baseline_metric)) {
      outcomes_[*baseline];
    }
  }
}

Warnings Simulations::warnings() const {
  using Count = std::pair<std::string, int>;
  std::vector<Count> counts;
  for (const auto& [cell, run] : outcomes_) {
    const Warnings own = run.prediction ? run.prediction->warnings
                         : run.training ? run.training->step.warnings
                                        : Warnings();
    for (const std::string& message : own.messages()) {
      const auto known = std::ranges::find(counts, message, &Count::first);
      ++(known != counts.end() ? *known : counts.emplace_back(message, 0)).second;
    }
  }
  std::ranges::stable_sort(counts, std::greater(), &Count::second);
  Warnings all;
  for (const auto& [message, count] : counts) {
    all.add(message);
  }
  return all;
}

Reading Simulations::read(Metric metric, const Cell& cell, const Measure& measure) const {
  if (needs_serving(metric)) {
    return read_serving(metric, cell);
  }
  const Fabric& fabric = predictors_[cell.fabric].fabric();
  return metric == Metric::train_tok_s
             ? read_training(fabric, scenario_.models[cell.model].deployment.model, measure)
             : read_bandwidth(metric, fabric, measure.place);
}

Reading Simulations::read_serving(Metric metric, const Cell& cell) const {
  const Outcome& run = outcome(cell);
  Reading reading{run.throughput()};
  if (!reading.sample) {
    return {metric == Metric::fits ? std::optional(Sample{0}) : std::nullopt, run.refusal};
  }
  const FabricSpec& fabric = scenario_.fabrics[cell.fabric];
  reading.account = account_of(fabric, run);
  if (metric == Metric::fits) {
    reading.sample = Sample{1};
  } else if (metric == Metric::cost_per_million_tokens) {
    reading.sample = cost_of(scenario_.economics, fabric, run);
    reading.account += fmt::format(" at {} {} per million", estimate_text(reading.sample->size),
                                   scenario_.economics.currency);
  }
  return reading;
}

}  // namespace fabricast
