#pragma once

#include <string>
#include <vector>

#include "calibrate/logs/log.hpp"
#include "calibrate/logs/scanning.hpp"

namespace fabricast {

/// One nvbandwidth test, from its text or its JSON.
struct NvbandwidthCase {
  std::string name;
  std::string place;
  /// The line above the matrix, which gives its unit.
  std::string description;
  /// Bidirectional tests between GPUs print three: each direction, then their total.
  std::vector<std::vector<MatrixRow>> matrices;
};

/// Adds its matrices to `log`, and the copies or latencies that they stand for.
void add_nvbandwidth_case(const NvbandwidthCase& test, Log& log);

}  // namespace fabricast
