#pragma once

#include <vector>

#include "calibrate/measurements/table.hpp"

// Judges and sizes the error bars of rows whose outcomes have `errors`.
namespace fabricast {

/// Whether to judge also the ratios between machines that ran the same thing.
enum class Ratios { ignored, judged };

/// The sizes whose 80% intervals suit these rows best. Empty if the rows are too few to say.
Estimates error_sizes(const std::vector<RowResult>& results, Ratios ratios);

/// The shares of runs and ratios within their intervals, for NVLink and PCIe. A refused row is
/// outside. A ratio counts as NVLink's if either machine has it.
std::vector<Finding> interval_findings(const std::vector<RowResult>& results, Ratios ratios);

}  // namespace fabricast
