#include "calibrate/calibration/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/statistics.hpp"
#include "calibrate/measurements/scores.hpp"
#include "collectives/mechanism.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {

Estimates residuals_of(const std::vector<RowResult>& calibrated) {
  // A fit can match one or two figures whatever the machine does.
  constexpr std::size_t fewest_figures = 3;
  std::map<std::string, std::vector<double>> misses;
  for (const RowResult& result : calibrated) {
    if (result.outcome.errors == nullptr || result.row.columns.find("bytes") == nullptr) {
      continue;
    }
    for (const auto& [source, term] : result.outcome.errors->fixed) {
      if (!source.residual_key.empty()) {
        misses[source.residual_key].push_back(
            std::abs(std::log1p(deviation_of(result).value_or(0))));
      }
    }
  }
  Estimates residuals;
  for (const auto& [key, errors] : misses) {
    if (errors.size() >= fewest_figures) {
      const double deviation =
          std::clamp(quantile(errors, 0.8) / eighty_percent, least_residual, 3.0);
      residuals[key] = {std::round(deviation * 1000) / 1000, 0, Basis::calibrated};
    }
  }
  return residuals;
}

}  // namespace fabricast
