#include "scenarios/workloads/serving/request_source.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace fabricast {
namespace {

/// With their lengths, and under Poisson arrivals the times at which they are sent.
std::vector<ServedRequest> draw_requests(const ServingSetup& setup, const Workload& workload,
                                         int count) {
  std::mt19937_64 random(static_cast<std::uint64_t>(setup.settings.seed));
  // The standard's distributions differ between libraries.
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const double spread = setup.settings.length_spread;
  const auto length = [&](int longest) {
    return spread > 0
               ? std::max(1, static_cast<int>(std::lround(longest * (1 - spread * uniform()))))
               : longest;
  };
  // Log-normal about the mean, by Box and Muller's transform.
  const double sigma = std::sqrt(std::log1p(std::pow(setup.settings.length_variation, 2)));
  const auto varied = [&](int mean) {
    if (sigma == 0) {
      return mean;
    }
    const double radius = std::sqrt(-2 * std::log1p(-uniform()));
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    return static_cast<int>(std::clamp(std::round(mean * std::exp(sigma * (normal - sigma / 2))),
                                       1.0, 1.0 * most_tokens));
  };
  std::vector<ServedRequest> requests(count);
  for (ServedRequest& request : requests) {
    request.input = varied(length(workload.input_tokens));
    request.output = varied(length(workload.output_tokens));
  }
  if (workload.requests_per_s) {
    // Replicas take arrivals in turn. The gaps are scaled so that the run has exactly this rate.
    Duration time;
    for (ServedRequest& request : requests) {
      request.sent = time;
      for (int turn = 0; turn < setup.replicas; ++turn) {
        time += seconds(-std::log1p(-uniform()));
      }
    }
    const Duration span = seconds(1.0 * count * setup.replicas / *workload.requests_per_s);
    for (ServedRequest& request : requests) {
      request.sent = span * (request.sent / time);
    }
  }
  return requests;
}

}  // namespace

RequestSource::RequestSource(const ServingSetup& setup, const Workload& workload, int count)
    : requests(draw_requests(setup, workload, count)),
      request_delay_(setup.costs.request_delay),
      tokenise_(setup.costs.tokenise) {
  if (!workload.clients && !workload.requests_per_s) {
    // An offline batch is tokenised before the clock starts.
    arrivals_.resize(count);
    return;
  }
  for (int request = 0; request < std::min(count, workload.clients.value_or(count)); ++request) {
    send(requests[request].sent);
  }
}

void RequestSource::answered(Duration now) {
  if (arrivals_.size() < requests.size()) {
    send(now);
  }
}

void RequestSource::send(Duration time) {
  ServedRequest& request = requests[arrivals_.size()];
  request.sent = time;
  const Duration tokeniser_free = arrivals_.empty() ? Duration() : arrivals_.back();
  arrivals_.push_back(std::max(time + request_delay_, tokeniser_free) + tokenise_ * request.input);
}

}  // namespace fabricast
