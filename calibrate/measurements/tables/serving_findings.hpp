#pragma once

#include <vector>

#include "calibrate/measurements/table.hpp"

namespace fabricast {

/// What the rows of serving.csv show beyond their scores; only findings that some row bears on.
std::vector<Finding> serving_findings(const std::vector<RowResult>& results);

}  // namespace fabricast
