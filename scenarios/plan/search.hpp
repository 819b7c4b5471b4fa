#pragma once

#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "scenarios/plan/plan.hpp"

namespace fabricast {

/// One layout serving the whole mix to so many clients.
struct OperatingPoint {
  Layout layout;
  bool attention_dp = false;
  int clients = 0;
  double output_tok_s = 0;
  /// Means over the requests of the mix.
  Duration ttft;
  Duration tpot;
  /// The greatest ratio of a workload's latency to its limit; zero without limits.
  double strain = 0;
  /// Of each workload on its own.
  std::vector<double> workload_tok_s;

  [[nodiscard]] bool meets_limits() const { return strain <= 1; }
};

/// The best that a candidate can do within the limits.
struct Offer {
  /// Its position in the plan.
  std::size_t candidate = 0;
  OperatingPoint point;
  /// Each weighted by the time that the workloads take.
  ErrorTerms terms;
  TimeShares shares;
  double communication_share = 0;
  /// Of the workload that takes the most time.
  std::string bottleneck;
  Warnings warnings;
  /// All that was simulated: for each layout that fits, its points by rising concurrency. The
  /// chosen layout is the first.
  std::vector<std::vector<OperatingPoint>> curves;
};

struct SearchResult {
  /// In the plan's order.
  std::vector<Offer> offers;
  std::vector<Rejection> rejected;
  /// Of a candidate and a layout.
  std::size_t combinations = 0;
};

/// Finds each candidate's layout and concurrency with the most output tokens/s within the limits.
/// The result does not depend on the number of threads.
SearchResult search(const Plan& plan, const Workers& workers = {});

/// A system that shares its time among the workloads of a mix serves this many output tokens/s.
double mixed_tok_s(const std::vector<MixEntry>& mix, const std::vector<double>& workload_tok_s);

/// The points within the limits that no other beats in both tokens/s and TPOT, by rising TPOT.
std::vector<OperatingPoint> frontier_of(const Offer& offer);

}  // namespace fabricast
