#include "scenarios/studies/compare/simulations.hpp"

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

Reading read_training(const Fabric& fabric, const Model& model, const Measure& measure) {
  try {
    const TrainingStep step =
        train_step(CollectiveCache(fabric), model, measure.training, measure.place);
    return {Sample{step.tok_s, step.terms},
            fmt::format("{} trains {:.0f} tok/s ({})", fabric.spec().id, step.tok_s,
                        communication_text(step.communication_share, step.bottleneck))};
  } catch (const DoesNotFit& error) {
    return {.account = error.what()};
  }
}

}  // namespace

Simulations::Simulations(const Scenario& scenario, const Workers& workers) : scenario_(scenario) {
  for (const FabricSpec& spec : scenario.fabrics) {
    predictors_.emplace_back(Fabric(spec));
  }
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
  std::vector<std::pair<const Cell, Outcome>*> jobs;
  jobs.reserve(outcomes_.size());
  for (auto& job : outcomes_) {
    jobs.push_back(&job);
  }
  parallel_for(
      jobs.size(),
      [&](std::size_t index) {
        auto& [cell, outcome] = *jobs[index];
        outcome = fastest_run(predictors_[cell.fabric], scenario.models[cell.model],
                              scenario.workload(cell));
      },
      workers);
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
  Warnings all;
  for (const auto& [cell, run] : outcomes_) {
    if (run.prediction) {
      all.add(run.prediction->warnings);
    }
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
  if (!run.prediction) {
    return {metric == Metric::fits ? std::optional(Sample{0}) : std::nullopt, run.refusal};
  }
  const FabricSpec& fabric = scenario_.fabrics[cell.fabric];
  const Prediction& prediction = *run.prediction;
  Reading reading{
      Sample{prediction.output_tok_s, run.terms},
      fmt::format("{} {} serves {:.{}f} tok/s ({})", fabric.id,
                  layout_text(prediction.layout, run.attention_dp), prediction.output_tok_s,
                  prediction.output_tok_s < 100 ? 1 : 0,
                  communication_text(prediction.communication_share, prediction.bottleneck))};
  if (metric == Metric::fits) {
    reading.sample = Sample{1};
  } else if (metric == Metric::cost_per_million_tokens) {
    const Ownership system{
        *fabric.cost.price,
        system_power(fabric) - (fabric.cost.power ? Power() : below_rating(fabric, prediction))};
    const double cost_at_one_tok_s = token_cost(scenario_.economics, system, 1).total();
    reading.sample = ratio_of({cost_at_one_tok_s}, *reading.sample);
    reading.account += fmt::format(" at {} {} per million", estimate_text(reading.sample->size),
                                   scenario_.economics.currency);
  }
  return reading;
}

}  // namespace fabricast
