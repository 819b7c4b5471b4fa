#include "topologies/analysis/packing.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

namespace fabricast {
namespace {

constexpr double tolerance = 1e-9;

/// A row for each resource in use and a last one for the objective; a column for each flow and a
/// last one for the capacities. Pivots exchange a row's variable with a column's.
class Tableau {
 public:
  Tableau(const std::vector<FlowUsage>& flows, const std::vector<Resource>& resources)
      : width_(flows.size()), column_variable_(width_) {
    std::vector<int> row_of(resources.size(), -1);
    for (std::size_t flow = 0; flow < width_; ++flow) {
      for (const Usage& use : flows[flow]) {
        if (row_of[use.resource] < 0) {
          row_of[use.resource] = static_cast<int>(rows_.size());
          row_variable_.push_back(width_ + rows_.size());
          rows_.emplace_back(width_ + 1).back() = resources[use.resource].capacity.si();
        }
        rows_[row_of[use.resource]][flow] += use.weight;
      }
    }
    rows_.emplace_back(width_ + 1, -1.0).back() = 0;
    std::iota(column_variable_.begin(), column_variable_.end(), 0);
  }

  [[nodiscard]] Rate total() const { return Rate(rows_.back().back()); }

  /// False at the optimum. Ties go to the lowest variable (Bland's rule), which prevents cycling.
  bool improve() {
    std::size_t column = width_;
    for (std::size_t j = 0; j < width_; ++j) {
      if (rows_.back()[j] < -tolerance &&
          (column == width_ || column_variable_[j] < column_variable_[column])) {
        column = j;
      }
    }
    std::pair tightest(std::numeric_limits<double>::infinity(), std::size_t{0});
    std::size_t row = rows_.size();
    for (std::size_t i = 0; column < width_ && i + 1 < rows_.size(); ++i) {
      if (rows_[i][column] > tolerance) {
        const std::pair room(std::max(0.0, rows_[i].back()) / rows_[i][column], row_variable_[i]);
        row = room < tightest ? i : row;
        tightest = std::min(tightest, room);
      }
    }
    if (row < rows_.size()) {
      pivot(row, column);
    }
    return row < rows_.size();
  }

 private:
  void pivot(std::size_t row, std::size_t column) {
    std::vector<double>& leaving = rows_[row];
    const double scale = 1 / std::exchange(leaving[column], 1);
    for (double& cell : leaving) {
      cell *= scale;
    }
    for (std::vector<double>& other : rows_) {
      if (&other != &leaving && other[column] != 0) {
        const double factor = std::exchange(other[column], 0);
        for (std::size_t j = 0; j <= width_; ++j) {
          other[j] -= factor * leaving[j];
        }
      }
    }
    std::swap(row_variable_[row], column_variable_[column]);
  }

  std::size_t width_;
  std::vector<std::vector<double>> rows_;
  std::vector<std::size_t> row_variable_;
  std::vector<std::size_t> column_variable_;
};

}  // namespace

Rate largest_total_rate(const std::vector<FlowUsage>& flows, const std::vector<Resource>& resources,
                        Rate enough) {
  Tableau tableau(flows, resources);
  while (tableau.total() < enough && tableau.improve()) {
  }
  return tableau.total();
}

Rate greedy_total_rate(const std::vector<FlowUsage>& flows,
                       const std::vector<Resource>& resources) {
  std::vector<Rate> left(resources.size());
  std::ranges::transform(resources, left.begin(), &Resource::capacity);
  Rate total;
  for (const FlowUsage flow : flows) {
    std::map<ResourceId, double> weights;
    for (const Usage& use : flow) {
      weights[use.resource] += use.weight;
    }
    Rate rate(std::numeric_limits<double>::max());
    for (const auto& [resource, weight] : weights) {
      rate = std::min(rate, std::max(left[resource], Rate()) / weight);
    }
    for (const auto& [resource, weight] : weights) {
      left[resource] -= rate * weight;
    }
    total += rate;
  }
  return total;
}

}  // namespace fabricast
