#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

inline constexpr Duration forever = seconds(std::numeric_limits<double>::infinity());

struct ServedRequest {
  int input = 0;
  int output = 0;
  Duration sent;
  Duration first_token;
  Duration last_token;

  /// While it decodes: its micro-batch, and the step of that micro-batch that completes it.
  static constexpr int nowhere = -1;
  int micro_batch = nowhere;
  std::int64_t last_step = 0;
};

/// The clients of a run, and the web server and tokeniser that their requests pass on the way in.
class RequestSource {
 public:
  /// Draws `count` requests. A rate is that of all the setup's replicas, which take turns.
  RequestSource(const ServingSetup& setup, const Workload& workload, int count);

  /// When the next request reaches a scheduler; `forever` if none is on its way.
  [[nodiscard]] Duration next_arrival() const {
    return taken_ < arrivals_.size() ? arrivals_[taken_] : forever;
  }
  /// That request's position in `requests`.
  int take() { return static_cast<int>(taken_++); }
  /// A request is complete, so its client sends the next.
  void answered(Duration now);

  /// The workers write their token times.
  std::vector<ServedRequest> requests;

 private:
  void send(Duration time);

  Duration request_delay_;
  Duration tokenise_;
  std::vector<Duration> arrivals_;
  std::size_t taken_ = 0;
};

}  // namespace fabricast
