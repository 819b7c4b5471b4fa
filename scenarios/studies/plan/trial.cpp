#include "scenarios/studies/plan/trial.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scenarios/studies/time_shares.hpp"

namespace fabricast {
namespace {

constexpr int most_clients_per_replica = 4096;
/// The system is saturated once so many doublings of the clients in a row gain less than this.
constexpr double least_gain = 1.01;
constexpr int flat_doublings = 2;
/// How closely the search finds the most clients within the limits.
constexpr double resolution = 1.03;

double strain_of(Duration latency, std::optional<Duration> limit) {
  return limit ? latency / *limit : 0;
}

}  // namespace

Trial::Trial(const Plan& plan, Predictor predictor, Deployment deployment)
    : plan_(plan), predictor_(std::move(predictor)), deployment_(std::move(deployment)) {}

RunPoint Trial::simulate(const MixEntry& entry, int clients) {
  const Prediction run =
      predictor_.predict(deployment_, combined(entry.lengths, {.clients = clients}));
  curves_.layout = run.layout;
  max_batch_tokens_ = run.scheduler.max_batch_tokens;
  return {clients, run.output_tok_s, run.ttft, run.tpot,
          std::max(strain_of(run.ttft, entry.limits.ttft), strain_of(run.tpot, entry.limits.tpot))};
}

std::vector<RunPoint> Trial::climb(const MixEntry& entry) {
  std::vector<RunPoint> curve(plan_.concurrencies.size());
  std::ranges::transform(plan_.concurrencies, curve.begin(),
                         [&](int clients) { return simulate(entry, clients); });
  if (!curve.empty()) {
    return curve;
  }
  const int replicas = deployment_.layout.replicas;
  const int most = std::min(most_clients, replicas * most_clients_per_replica);
  const int stages = deployment_.layout.pp;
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
  std::vector<std::vector<RunPoint>> workloads(plan_.mix.size());
  try {
    std::ranges::transform(plan_.mix, workloads.begin(),
                           [&](const MixEntry& entry) { return climb(entry); });
    curves_.workloads = std::move(workloads);
    curves_.attention_dp = has_attention_dp(deployment_, predictor_.fabric());
  } catch (const DoesNotFit& error) {
    refusal_ = error.what();
  } catch (const InputError& error) {
    invalid_ = error.what();
  }
}

void Trial::refine(double rival_tok_s) {
  if (!plan_.concurrencies.empty() || best_tok_s() == 0) {
    return;
  }
  std::vector<double> ceilings(plan_.mix.size());
  std::ranges::transform(curves_.workloads, ceilings.begin(), [](const auto& curve) {
    return std::ranges::max(curve, {}, &RunPoint::output_tok_s).output_tok_s;
  });
  if (mixed_tok_s(plan_.mix, ceilings) <= rival_tok_s) {
    return;
  }
  const int replicas = deployment_.layout.replicas;
  for (std::size_t index = 0; index < plan_.mix.size(); ++index) {
    std::vector<RunPoint>& curve = curves_.workloads[index];
    for (auto beyond = curve.end() - 1; !beyond->meets_limits();) {
      const int low = (beyond - 1)->clients / replicas;
      const int high = beyond->clients / replicas;
      if (high - low < 2 || high <= low * resolution) {
        break;
      }
      beyond = curve.insert(beyond, simulate(plan_.mix[index], (low + high) / 2 * replicas));
      beyond += beyond->meets_limits() ? 1 : 0;
    }
  }
}

double Trial::best_tok_s() const {
  const std::vector<OperatingPoint> points = operating_points(plan_.mix, curves_);
  return points.empty() ? 0 : points.back().output_tok_s;
}

Offer Trial::offer() const {
  Offer offer{.point = operating_points(plan_.mix, curves_).back()};
  const std::vector<double>& weights = offer.point.time_shares;
  std::ptrdiff_t used = 0;
  for (std::size_t index = 0; index < plan_.mix.size(); ++index) {
    const Workload workload =
        combined(plan_.mix[index].lengths, {.clients = offer.point.runs[index].clients});
    const Prediction run = predictor_.predict(deployment_, workload);
    const double weight = weights[index];
    for (const auto& [source, term] : predictor_.error_terms(deployment_, workload, run)) {
      offer.terms[source] += weight * term;
    }
    for (const TimeSharePart& part : time_share_parts) {
      offer.shares.*part.share += weight * run.shares.*part.share;
    }
    offer.communication_share += weight * run.communication_share;
    offer.below_rating += below_rating(predictor_.fabric().spec(), run) * weight;
    used = std::ssize(run.layout.gpus) + std::ssize(run.prefill_gpus);
    offer.warnings.add(run.warnings);
    if (weight == std::ranges::max(weights)) {
      offer.bottleneck = run.bottleneck;
    }
  }
  const Fabric& fabric = predictor_.fabric();
  if (used < fabric.gpu_count()) {
    offer.warnings.add(fmt::format("{} pays for {} GPUs, but its layout uses only {}",
                                   fabric.spec().id, fabric.gpu_count(), used));
  }
  return offer;
}

std::size_t Trial::most_strained() const {
  const auto first_strain = [](const std::vector<RunPoint>& curve) { return curve.front().strain; };
  return std::ranges::max_element(curves_.workloads, {}, first_strain) - curves_.workloads.begin();
}

double Trial::least_strain() const { return curves_.workloads[most_strained()].front().strain; }

std::string Trial::violation() const {
  const MixEntry& entry = plan_.mix[most_strained()];
  const RunPoint& run = curves_.workloads[most_strained()].front();
  const bool first_token = run.strain == strain_of(run.ttft, entry.limits.ttft);
  return fmt::format(
      "too slow: at best {} is {} on {} ({}, concurrency {}), over the limit of {:.10g} ms",
      first_token ? "TTFT" : "TPOT", to_text(first_token ? run.ttft : run.tpot),
      lengths_text(entry.lengths), layout_text(curves_.layout, curves_.attention_dp), run.clients,
      in_ms(first_token ? *entry.limits.ttft : *entry.limits.tpot));
}

}  // namespace fabricast
