#pragma once

#include <vector>

#include "calibrate/measurements/table.hpp"

namespace fabricast {

/// What a calibration left unexplained of each mechanism that its collectives show. Later
/// predictions narrow their error bars to these, and leave those of other mechanisms as they were.
Estimates residuals_of(const std::vector<RowResult>& calibrated);

}  // namespace fabricast
