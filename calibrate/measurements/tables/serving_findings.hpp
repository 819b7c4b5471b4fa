#pragma once

#include <vector>

#include "calibrate/measurements/table.hpp"

namespace fabricast {

/// What the rows of serving.csv show beyond their scores; only findings that some row bears on.
std::vector<Finding> serving_findings(const std::vector<RowResult>& results);

/// The compute_error and communication_error whose intervals suit these rows best. Empty if the
/// rows are too few to say.
Estimates serving_error_sizes(const std::vector<RowResult>& results);

}  // namespace fabricast
