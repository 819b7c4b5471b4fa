#pragma once

#include <vector>

#include "scenarios/studies/plan/plan.hpp"

namespace fabricast {

/// One workload served to so many clients.
struct RunPoint {
  int clients = 0;
  double output_tok_s = 0;
  ByLatency<Duration> waits;
  /// The greatest ratio of a latency to its limit; zero without limits.
  double strain = 0;
  int requests = 0;
  double prefix_hit_rate = 0;
  /// The share of requests that meet the limits. Only a chosen point has it.
  std::optional<double> within_limits;

  [[nodiscard]] bool meets_limits() const { return strain <= 1; }
};

/// All that was simulated for one layout of one candidate, with its settings.
struct LayoutCurves {
  Layout layout;
  bool attention_dp = false;
  std::vector<std::string> tuned;
  /// For each workload of the mix, its points by rising concurrency.
  std::vector<std::vector<RunPoint>> workloads;
};

/// One layout sharing its time among the workloads of a mix, each at its own concurrency.
struct OperatingPoint {
  Layout layout;
  bool attention_dp = false;
  std::vector<std::string> tuned;
  /// For each workload: its run, and the share of the time that it takes.
  std::vector<RunPoint> runs;
  std::vector<double> time_shares;
  /// A mean over time.
  int clients = 0;
  double output_tok_s = 0;
  /// The means are over requests, and the percentiles those of the worst workload.
  ByLatency<Duration> waits;

  [[nodiscard]] std::vector<double> workload_tok_s() const;
};

/// What a system serves of a mix, if it would serve `workload_tok_s` of each workload alone.
double mixed_tok_s(const std::vector<MixEntry>& mix, const std::vector<double>& workload_tok_s);

/// The best point within the limits for each cap on the number of clients, so that the last is the
/// best of all. Empty if some workload never meets its limits.
std::vector<OperatingPoint> operating_points(const std::vector<MixEntry>& mix,
                                             const LayoutCurves& curves);

/// The points that no other beats in both tokens/s and TPOT, by rising TPOT.
std::vector<OperatingPoint> frontier_of(const std::vector<MixEntry>& mix,
                                        const std::vector<LayoutCurves>& layouts);

}  // namespace fabricast
