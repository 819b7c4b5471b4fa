#pragma once

#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "scenarios/studies/plan/operating_point.hpp"

namespace fabricast {

/// The best that a candidate can do within the limits.
struct Offer {
  /// Its position in the plan.
  std::size_t candidate = 0;
  OperatingPoint point;
  /// Each weighted by the time that the workloads take.
  ErrorTerms terms;
  TimeShares shares;
  double communication_share = 0;
  Power below_rating;
  /// Of the workload that takes the most time.
  Bottleneck bottleneck;
  Warnings warnings;
  /// Of each layout that fits, the chosen one first.
  std::vector<LayoutCurves> curves;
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

}  // namespace fabricast
