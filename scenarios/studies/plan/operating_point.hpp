#pragma once

#include <vector>

#include "scenarios/studies/plan/plan.hpp"

namespace fabricast {

/// One workload served to so many clients.
struct RunPoint {
  int clients = 0;
  double output_tok_s = 0;
  Duration ttft;
  Duration tpot;
  /// The greater ratio of a latency to its limit; zero without limits.
  double strain = 0;

  [[nodiscard]] bool meets_limits() const { return strain <= 1; }
};

/// All that was simulated for one layout of one candidate.
struct LayoutCurves {
  Layout layout;
  bool attention_dp = false;
  /// For each workload of the mix, its points by rising concurrency.
  std::vector<std::vector<RunPoint>> workloads;
};

/// One layout sharing its time among the workloads of a mix, each at its own concurrency.
struct OperatingPoint {
  Layout layout;
  bool attention_dp = false;
  /// For each workload: its run, and the share of the time that it takes.
  std::vector<RunPoint> runs;
  std::vector<double> time_shares;
  /// A mean over time.
  int clients = 0;
  double output_tok_s = 0;
  /// Means over requests.
  Duration ttft;
  Duration tpot;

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
