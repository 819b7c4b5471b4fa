#pragma once

#include <cstdint>
#include <limits>
#include <memory>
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
  /// The blocks that it may share with others; null for none.
  const LoggedRequest* prompt = nullptr;
  /// Prompt tokens that the prefix cache had, and those that a prefill worker has sent on.
  int cached = 0;
  int handed = 0;

  /// While it decodes: its micro-batch, the step of that micro-batch that completes it, and its
  /// length by then, which accepted drafts may carry past its output.
  static constexpr int nowhere = -1;
  int micro_batch = nowhere;
  std::int64_t last_step = 0;
  double final_length = 0;
};

/// The clients of a run, and the web server and tokeniser that their requests pass on the way in.
class RequestSource {
 public:
  /// `count` requests for so many of the setup's `replicas`, each of which has a tokeniser. A rate
  /// is that of all replicas.
  RequestSource(const ServingSetup& setup, const Workload& workload, int count,
                std::size_t replicas = 1);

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

  std::unique_ptr<LoggedRequest> warm_prefix_;
  Duration request_delay_;
  Duration tokenise_;
  double tokenisers_;
  Duration tokeniser_free_;
  std::vector<Duration> arrivals_;
  std::size_t taken_ = 0;
};

}  // namespace fabricast
