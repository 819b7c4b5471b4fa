#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fabricast {

double quantile(std::vector<double> values, double share) {
  if (values.empty()) {
    return 0;
  }
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) {
    return *below;
  }
  return std::lerp(*below, *std::min_element(below + 1, values.end()), rank - std::floor(rank));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double mean(const std::vector<double>& values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return values.empty() ? 0 : sum / static_cast<double>(values.size());
}

}  // namespace fabricast
