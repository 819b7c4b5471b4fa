#include "scenarios/plan/trial.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "scenarios/study/time_shares.hpp"

namespace fabricast {
namespace {

constexpr int most_clients_per_replica = 4096;
/// Twice the clients for less than this gain means that the system is saturated.
constexpr double saturated = 1.01;
/// How closely the search finds the most clients within the limits.
constexpr double resolution = 1.03;

/// The tightest of a workload's limits.
struct Strain {
  double ratio = 0;
  std::string_view latency;
  Duration measured;
  Duration limit;
};

Strain strain_of(const Prediction& run, const LatencyLimits& limits) {
  Strain worst;
  for (const auto& [name, measured, limit] :
       {std::tuple("TTFT", run.ttft, limits.ttft), {"TPOT", run.tpot, limits.tpot}}) {
    if (limit && measured / *limit > worst.ratio) {
      worst = {measured / *limit, name, measured, *limit};
    }
  }
  return worst;
}

double usable_tok_s(const OperatingPoint& point) {
  return point.meets_limits() ? point.output_tok_s : 0;
}

Workload served_to(const MixEntry& entry, int clients) {
  return combined(entry.lengths, {.clients = clients});
}

}  // namespace

Trial::Trial(const Plan& plan, Predictor predictor, Deployment deployment)
    : plan_(plan), predictor_(std::move(predictor)), deployment_(std::move(deployment)) {}

void Trial::climb() {
  try {
    for (const int clients : plan_.concurrencies) {
      points_.push_back(simulate(clients));
    }
    const int replicas = deployment_.layout.replicas;
    const int most = std::min(most_clients, replicas * most_clients_per_replica);
    for (int clients = replicas; plan_.concurrencies.empty() && clients <= most; clients *= 2) {
      const double before = points_.empty() ? 0 : points_.back().output_tok_s;
      points_.push_back(simulate(clients));
      if (!points_.back().meets_limits() || points_.back().output_tok_s < before * saturated) {
        break;
      }
    }
  } catch (const DoesNotFit& error) {
    refusal_ = error.what();
  } catch (const InputError& error) {
    invalid_ = error.what();
  }
}

void Trial::refine(double rival_tok_s) {
  if (!plan_.concurrencies.empty() || points_.size() < 2 || points_.back().meets_limits()) {
    return;
  }
  const int replicas = deployment_.layout.replicas;
  for (std::size_t beyond = points_.size() - 1; points_[beyond].output_tok_s > rival_tok_s;) {
    const int low = points_[beyond - 1].clients / replicas;
    const int high = points_[beyond].clients / replicas;
    if (high - low < 2 || high <= low * resolution) {
      return;
    }
    const auto middle = points_.insert(points_.begin() + static_cast<std::ptrdiff_t>(beyond),
                                       simulate((low + high) / 2 * replicas));
    beyond += middle->meets_limits() ? 1 : 0;
  }
}

const OperatingPoint& Trial::best() const {
  return *std::ranges::max_element(points_, {}, usable_tok_s);
}

double Trial::best_tok_s() const { return points_.empty() ? 0 : usable_tok_s(best()); }

Offer Trial::offer() const {
  Offer offer{.point = best()};
  double tokens = 0;
  for (const MixEntry& entry : plan_.mix) {
    tokens += entry.share * entry.lengths.output_tokens;
  }
  double heaviest = 0;
  for (const MixEntry& entry : plan_.mix) {
    const Workload workload = served_to(entry, offer.point.clients);
    const Prediction run = predictor_.predict(deployment_, workload);
    const double weight = entry.share * workload.output_tokens / run.output_tok_s /
                          (tokens / offer.point.output_tok_s);
    for (const auto& [source, term] : predictor_.error_terms(deployment_, workload, run)) {
      offer.terms[source] += weight * term;
    }
    for (const TimeSharePart& part : time_share_parts) {
      offer.shares.*part.share += weight * run.shares.*part.share;
    }
    offer.communication_share += weight * run.communication_share;
    offer.warnings.add(run.warnings);
    if (weight > heaviest) {
      heaviest = weight;
      offer.bottleneck = run.bottleneck;
    }
  }
  return offer;
}

std::string Trial::violation() const {
  const OperatingPoint& point = points_.front();
  std::string text;
  for (const MixEntry& entry : plan_.mix) {
    const Strain strain =
        strain_of(predictor_.predict(deployment_, served_to(entry, point.clients)), entry.limits);
    if (strain.ratio >= point.strain) {
      text = fmt::format(
          "too slow: at best {} is {:.4g} ms on {} ({}, concurrency {}), over the limit of {:g} ms",
          strain.latency, in_ms(strain.measured), lengths_text(entry.lengths),
          layout_text(point.layout, point.attention_dp), point.clients, in_ms(strain.limit));
    }
  }
  return text;
}

OperatingPoint Trial::simulate(int clients) const {
  OperatingPoint point{.attention_dp = has_attention_dp(deployment_, predictor_.fabric()),
                       .clients = clients};
  for (const MixEntry& entry : plan_.mix) {
    const Prediction prediction = predictor_.predict(deployment_, served_to(entry, clients));
    point.layout = prediction.layout;
    point.ttft += prediction.ttft * entry.share;
    point.tpot += prediction.tpot * entry.share;
    point.strain = std::max(point.strain, strain_of(prediction, entry.limits).ratio);
    point.workload_tok_s.push_back(prediction.output_tok_s);
  }
  point.output_tok_s = mixed_tok_s(plan_.mix, point.workload_tok_s);
  return point;
}

}  // namespace fabricast
