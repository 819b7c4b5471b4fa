#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace fabricast {

/// Interpolates between ranks; `share` runs from 0 to 1. These all give 0 for no values.
inline double quantile(std::vector<double> values, double share) {
  values.resize(std::max<std::size_t>(values.size(), 1));
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::ranges::nth_element(values, below);
  const double beyond = rank - std::floor(rank);
  return beyond > 0 ? std::lerp(*below, *std::min_element(below + 1, values.end()), beyond)
                    : *below;
}
inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }
inline double mean(const std::vector<double>& values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return values.empty() ? 0 : sum / static_cast<double>(values.size());
}

}  // namespace fabricast
