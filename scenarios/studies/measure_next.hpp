#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {

/// One side of the ratio that decides a purchase.
struct Contender {
  std::string fabric;
  ErrorTerms terms;
  /// One group of GPUs that run collectives together, in rank order.
  GpuList gpus;
  /// NCCL's settings in the deployment, as `NAME=value` words that are quoted for the shell.
  std::string environment;
  /// The command that benchmarks the deployment itself, if there is one.
  std::string benchmark;
};

struct NextMeasurement {
  std::string fabric;
  /// "an all-reduce sweep" or "a serving benchmark".
  std::string what;
  /// To send to the vendor. `fabricast calibrate` reads what it writes.
  std::string command;
  /// The share of the ratio's interval that it should remove.
  double narrows_by = 0;
  /// The same if the other contender is measured in this way too.
  double narrows_by_with_both = 0;
  /// Whether it helps only if both are measured, as `narrows_by` then assumes.
  bool needs_both = false;
  /// Where a study has several ratios, which it narrows: "as given", "tuned" or "best layout".
  std::string interval;
};

/// What would narrow the interval of a / b, most useful first. Empty if nothing would by much.
std::vector<NextMeasurement> measure_next(const Contender& a, const Contender& b);

}  // namespace fabricast
