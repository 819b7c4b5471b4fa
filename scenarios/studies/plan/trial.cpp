#include "scenarios/studies/plan/trial.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "scenarios/studies/time_shares.hpp"
#include "scenarios/studies/words.hpp"
#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

constexpr int most_clients_per_replica = 4096;
/// The system is saturated once so many doublings of the clients in a row gain less than this.
constexpr double least_gain = 1.01;
constexpr int flat_doublings = 2;
/// How closely the search finds the most clients within the limits.
constexpr double resolution = 1.03;

double strain_of(const RunPoint& run, const LatencyLimits& limits, Latency which) {
  return limits[which] ? run.waits[which] / *limits[which] : 0;
}

Latency most_strained_wait(const RunPoint& run, const LatencyLimits& limits) {
  return std::ranges::max(all_latencies, {},
                          [&](Latency which) { return strain_of(run, limits, which); });
}

/// So that a run counts the requests within the limits: the percentiles', or else the means'.
Deployment counting_within(Deployment deployment, const LatencyLimits& limits) {
  for (const auto& [key, mean, tail] : {std::tuple("ttft_limit", Latency::ttft, Latency::ttft_p99),
                                        {"tpot_limit", Latency::tpot, Latency::tpot_p99}}) {
    const std::optional<Duration> limit = limits[tail] ? limits[tail] : limits[mean];
    if (limit && deployment.serving.find(key) == nullptr) {
      deployment.serving.set(key, exact_text(*limit));
    }
  }
  return deployment;
}

/// Adds what the chosen point of one workload has to say.
void add_run(const Trial& trial, const MixEntry& entry, std::size_t index, Detail detail,
             Offer& offer) {
  const Predictor& predictor = trial.predictor();
  const Deployment deployment = counting_within(trial.variant().deployment, entry.limits);
  const Workload workload = combined(entry.lengths, {.clients = offer.point.runs[index].clients});
  const Prediction run = predictor.predict(deployment, workload);
  const double weight = offer.point.time_shares[index];
  offer.point.runs[index].within_limits = run.within_limits;
  offer.runs[entry.model].time_share += weight;
  if (detail == Detail::errors) {
    for (const auto& [source, term] : predictor.error_terms(deployment, workload, run)) {
      offer.terms[source] += weight * term;
    }
  }
  for (const TimeSharePart& part : time_share_parts) {
    offer.shares.*part.share += weight * run.shares.*part.share;
  }
  const Fabric& fabric = predictor.fabric();
  offer.communication_share += weight * run.communication_share;
  offer.below_rating += below_rating(fabric.spec(), run) * weight;
  offer.warnings.add(run.warnings);
  if (weight == std::ranges::max(offer.point.time_shares)) {
    offer.bottleneck = run.bottleneck;
  }
  if (std::cmp_less(run.gpu_count(), fabric.gpu_count())) {
    offer.warnings.add(fmt::format("{} pays for {} GPUs, but its layout uses only {}",
                                   fabric.spec().id, fabric.gpu_count(), run.gpu_count()));
  }
}

}  // namespace

Trial::Trial(const Plan& plan, std::size_t model, Predictor predictor, Variant variant)
    : plan_(plan), model_(model), predictor_(std::move(predictor)), variant_(std::move(variant)) {
  std::ranges::copy_if(plan.mix, std::back_inserter(mix_),
                       [&](const MixEntry& entry) { return entry.model == model; });
}

RunPoint Trial::simulate(const MixEntry& entry, int clients) {
  const Prediction run =
      predictor_.predict(variant_.deployment, combined(entry.lengths, {.clients = clients}));
  curves_.layout = run.layout;
  max_batch_tokens_ = run.scheduler.max_batch_tokens;
  RunPoint point{.clients = clients,
                 .output_tok_s = run.output_tok_s,
                 .waits = {{run.ttft, run.tpot, run.ttft_p99, run.tpot_p99}},
                 .requests = run.scheduler.requests,
                 .prefix_hit_rate = run.prefix_hit_rate};
  point.strain = strain_of(point, entry.limits, most_strained_wait(point, entry.limits));
  return point;
}

std::vector<RunPoint> Trial::climb(const MixEntry& entry) {
  std::vector<RunPoint> curve(plan_.concurrencies.size());
  std::ranges::transform(plan_.concurrencies, curve.begin(),
                         [&](int clients) { return simulate(entry, clients); });
  if (!curve.empty()) {
    return curve;
  }
  const int replicas = variant_.deployment.layout.replicas;
  const int most = std::min(most_clients, replicas * most_clients_per_replica);
  const int stages = variant_.deployment.layout.pp;
  double best = 0;
  for (int clients = replicas, flat = 0; clients <= most && flat < flat_doublings; clients *= 2) {
    const RunPoint& point = curve.emplace_back(simulate(entry, clients));
    if (!point.meets_limits()) {
      break;
    }
    // Prompts crowd into a few micro-batches, so a pipeline gains little until they fill them all.
    const bool fills_stages =
        stages == 1 || 1.0 * clients / replicas * entry.lengths.input_tokens >=
                           1.0 * stages * std::max(max_batch_tokens_, entry.lengths.input_tokens);
    flat = point.output_tok_s < best * least_gain && fills_stages ? flat + 1 : 0;
    best = std::max(best, point.output_tok_s);
  }
  return curve;
}

void Trial::climb() {
  std::vector<std::vector<RunPoint>> workloads(mix_.size());
  try {
    std::ranges::transform(mix_, workloads.begin(),
                           [&](const MixEntry& entry) { return climb(entry); });
    curves_.workloads = std::move(workloads);
    curves_.attention_dp = has_attention_dp(variant_.deployment, predictor_.fabric());
    curves_.tuned = variant_.tuned;
    best_tok_s_ = mixed_peak(true);
  } catch (const DoesNotFit& error) {
    refusal_ = error.what();
  } catch (const InputError& error) {
    invalid_ = error.what();
  }
}

void Trial::refine(double rival_tok_s) {
  if (!plan_.concurrencies.empty() || best_tok_s_ == 0 || refined_ ||
      mixed_peak(false) <= rival_tok_s) {
    return;
  }
  refined_ = true;
  const int replicas = variant_.deployment.layout.replicas;
  for (std::size_t index = 0; index < mix_.size(); ++index) {
    std::vector<RunPoint>& curve = curves_.workloads[index];
    for (auto beyond = curve.end() - 1; !beyond->meets_limits();) {
      const int low = (beyond - 1)->clients / replicas;
      const int high = beyond->clients / replicas;
      if (high - low < 2 || high <= low * resolution) {
        break;
      }
      beyond = curve.insert(beyond, simulate(mix_[index], (low + high) / 2 * replicas));
      beyond += beyond->meets_limits() ? 1 : 0;
    }
  }
  best_tok_s_ = mixed_peak(true);
}

double Trial::mixed_peak(bool within_limits) const {
  std::vector<double> peaks;
  for (const std::vector<RunPoint>& curve : curves_.workloads) {
    double& peak = peaks.emplace_back();
    for (const RunPoint& run : curve) {
      peak = run.meets_limits() || !within_limits ? std::max(peak, run.output_tok_s) : peak;
    }
  }
  return std::ranges::min(peaks) > 0 ? mixed_tok_s(mix_, peaks) : 0;
}

std::size_t Trial::most_strained() const {
  const auto first_strain = [](const std::vector<RunPoint>& curve) { return curve.front().strain; };
  return std::ranges::max_element(curves_.workloads, {}, first_strain) - curves_.workloads.begin();
}

double Trial::least_strain() const { return curves_.workloads[most_strained()].front().strain; }

std::string Trial::violation() const {
  constexpr ByLatency<std::string_view> names{{"TTFT", "TPOT", "p99 TTFT", "p99 TPOT"}};
  const MixEntry& entry = mix_[most_strained()];
  const RunPoint& run = curves_.workloads[most_strained()].front();
  const Latency which = most_strained_wait(run, entry.limits);
  return fmt::format(
      "too slow: at best {} is {} on {} ({}, concurrency {}), {} over the {} limit of {:.10g} ms",
      names[which], to_text(run.waits[which]), lengths_text(entry.lengths),
      layout_text(curves_.layout, curves_.attention_dp), run.clients, share_text(run.strain - 1),
      latency_names(which), in_ms(*entry.limits[which]));
}

Offer offer_of(const Plan& plan, const std::vector<const Trial*>& chosen, Detail detail) {
  LayoutCurves together = chosen.front()->curves();
  together.workloads.clear();
  std::vector<std::size_t> taken(chosen.size());
  for (const MixEntry& entry : plan.mix) {
    together.workloads.push_back(chosen[entry.model]->curves().workloads[taken[entry.model]++]);
  }
  Offer offer{.point = operating_points(plan.mix, together).back(), .curves = {together}};
  for (const Trial* trial : chosen) {
    const LayoutCurves& curves = trial->curves();
    offer.runs.push_back({trial->model(), trial->variant(), curves.layout, curves.attention_dp,
                          layout_text(curves.layout, curves.attention_dp), 0});
  }
  for (std::size_t index = 0; index < plan.mix.size(); ++index) {
    add_run(*chosen[plan.mix[index].model], plan.mix[index], index, detail, offer);
  }
  return offer;
}

}  // namespace fabricast
