#include "scenarios/workloads/serving/request_source.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "scenarios/workloads/serving/prefix_cache.hpp"

namespace fabricast {
namespace {

/// The standard's distributions differ between libraries, and its engines do not.
class Draws {
 public:
  explicit Draws(const ServingSettings& settings)
      : random_(static_cast<std::uint64_t>(settings.seed)),
        spread_(settings.length_spread),
        sigma_(std::sqrt(std::log1p(settings.length_variation * settings.length_variation))) {}

  double exponential() { return -std::log1p(-uniform()); }

  int length(int figure) {
    double length = spread_ > 0 ? figure * (1 - spread_ * uniform()) : figure;
    if (sigma_ > 0) {
      // Log-normal about the mean, by Box and Muller's transform.
      const double radius = std::sqrt(2 * exponential());
      length *=
          std::exp(sigma_ * (radius * std::cos(2 * std::numbers::pi * uniform()) - sigma_ / 2));
    }
    return static_cast<int>(std::clamp(std::round(length), 1.0, 1.0 * most_tokens));
  }

 private:
  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  std::mt19937_64 random_;
  double spread_;
  double sigma_;
};

/// Times that give exactly the rate: a log's own, stretched, or else Poisson arrivals, of which
/// `services` take every one in turn.
void space_out(std::vector<ServedRequest>& requests, const Workload& workload, int services,
               Draws& draws) {
  const auto count = static_cast<double>(requests.size());
  Duration span = requests.back().sent * count / std::max(1.0, count - 1);
  if (span == Duration()) {
    for (ServedRequest& request : requests) {
      request.sent = span;
      for (int turn = 0; turn < services; ++turn) {
        span += seconds(draws.exponential());
      }
    }
  }
  const double stretch = seconds(count * services / *workload.requests_per_s) / span;
  for (ServedRequest& request : requests) {
    request.sent *= stretch;
  }
}

}  // namespace

RequestSource::RequestSource(const ServingSetup& setup, const Workload& workload, int count,
                             std::size_t replicas)
    : requests(count),
      warm_prefix_(std::make_unique<LoggedRequest>(
          LoggedRequest{.input = most_tokens,
                        .blocks = {PrefixCache::warm_block},
                        .block_tokens = setup.settings.cached_prefix})),
      request_delay_(setup.costs.request_delay),
      tokenise_(setup.costs.tokenise),
      tokenisers_(static_cast<double>(replicas)) {
  Draws draws(setup.settings);
  for (std::size_t index = 0; ServedRequest & request : requests) {
    const LoggedRequest* logged = workload.log ? &workload.log->requests[index++] : nullptr;
    request.input = logged != nullptr ? logged->input : draws.length(workload.input_tokens);
    request.output = logged != nullptr ? logged->output : draws.length(workload.output_tokens);
    request.sent = logged != nullptr && workload.is_open() ? logged->arrival : Duration();
    const LoggedRequest* warm = setup.settings.cached_prefix > 0 ? warm_prefix_.get() : nullptr;
    request.prompt = logged != nullptr && !logged->blocks.empty() ? logged : warm;
  }
  if (workload.requests_per_s) {
    space_out(requests, workload, std::max(1, setup.replicas / static_cast<int>(replicas)), draws);
  }
  if (workload.is_offline()) {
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
  const Duration start = std::max(time + request_delay_, tokeniser_free_);
  tokeniser_free_ = start + tokenise_ * request.input / tokenisers_;
  arrivals_.push_back(std::max(start + tokenise_ * request.input,
                               arrivals_.empty() ? Duration() : arrivals_.back()));
}

}  // namespace fabricast
