#pragma once

#include <vector>

namespace fabricast {

/// Interpolates between ranks; `share` runs from 0 to 1. These all give 0 for no values.
double quantile(std::vector<double> values, double share);
double median(std::vector<double> values);
double mean(const std::vector<double>& values);

}  // namespace fabricast
