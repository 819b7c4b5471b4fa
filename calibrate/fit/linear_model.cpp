#include "calibrate/fit/linear_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <Eigen/Cholesky>

namespace fabricast {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double loss_factor = 1.5;

/// The cost near a point: gradient' * move + move' * curvature * move / 2.
struct Quadratic {
  MatrixXd curvature;
  VectorXd gradient;

  void add(const std::vector<Slope>& slopes, double error, double weight) {
    for (const Slope& row : slopes) {
      gradient(row.unknown) += weight * error * row.value;
      for (const Slope& column : slopes) {
        curvature(row.unknown, column.unknown) += weight * row.value * column.value;
      }
    }
  }
};

double offset_from_prior(const LinearModel& model, const Unknown& unknown) {
  return unknown.position -
         (unknown.follows < 0 ? unknown.centre : model.unknowns[unknown.follows].position);
}

double loss_of(const LinearModel& model, const Residual& residual) {
  const double spread = 1 + std::pow(residual.error / residual.scale, 2);
  return loss_factor * (model.convex ? std::sqrt(spread) - 1 : std::log(spread));
}

/// The weight with which a squared error has the same gradient as the robust loss.
double robust_weight(const LinearModel& model, const Residual& residual) {
  const double spread = 1 + std::pow(residual.error / residual.scale, 2);
  return loss_factor / std::pow(residual.scale, 2) *
         (model.convex ? 1 / std::sqrt(spread) : 2 / spread);
}

Quadratic prior_quadratic(const LinearModel& model) {
  const auto count = static_cast<int>(model.unknowns.size());
  Quadratic quadratic{MatrixXd::Zero(count, count), VectorXd::Zero(count)};
  for (int index = 0; index < count; ++index) {
    const Unknown& unknown = model.unknowns[index];
    std::vector<Slope> slopes{{index, 1}};
    if (unknown.follows >= 0) {
      slopes.push_back({unknown.follows, -1});
    }
    quadratic.add(slopes, offset_from_prior(model, unknown), std::pow(unknown.deviation, -2));
  }
  return quadratic;
}

/// An active-set solve: an unknown that leaves its bounds is pinned there, and the others are
/// solved again. The caller's iterations release it if the gradient later points inward.
VectorXd bounded_move(Quadratic quadratic, const VectorXd& lowest, const VectorXd& highest) {
  std::vector<bool> pinned(lowest.size());
  const auto pin = [&](Index index, double move) {
    pinned[index] = true;
    quadratic.gradient += quadratic.curvature.col(index) * move;
    quadratic.curvature.row(index).setZero();
    quadratic.curvature.col(index).setZero();
    quadratic.curvature(index, index) = 1;
    quadratic.gradient(index) = -move;
  };
  constexpr double touching = 1e-9;
  for (Index index = 0; index < lowest.size(); ++index) {
    if (quadratic.gradient(index) > 0 ? lowest(index) > -touching : highest(index) < touching) {
      pin(index, 0);
    }
  }
  while (true) {
    VectorXd move = quadratic.curvature.llt().solve(-quadratic.gradient);
    bool inside = true;
    for (Index index = 0; index < move.size(); ++index) {
      if (!pinned[index] && (move(index) < lowest(index) || move(index) > highest(index))) {
        pin(index, move(index) < lowest(index) ? lowest(index) : highest(index));
        inside = false;
      }
    }
    if (inside) {
      return move;
    }
  }
}

void apply(const VectorXd& move, LinearModel& model) {
  for (Index index = 0; index < move.size(); ++index) {
    model.unknowns[index].position += move(index);
  }
  for (Residual& residual : model.residuals) {
    for (const Slope& slope : residual.slopes) {
      residual.error += slope.value * move(slope.unknown);
    }
  }
}

}  // namespace

double cost_of(const LinearModel& model) {
  double cost = 0;
  for (const Residual& residual : model.residuals) {
    cost += residual.weight * loss_of(model, residual);
  }
  for (const Unknown& unknown : model.unknowns) {
    cost += std::pow(offset_from_prior(model, unknown) / unknown.deviation, 2) / 2;
  }
  return cost;
}

LinearModel minimised(const LinearModel& model, double damping, double reach) {
  constexpr int most_reweightings = 30;
  constexpr double settled = 1e-4;
  const auto count = static_cast<Index>(model.unknowns.size());
  LinearModel moved = model;
  for (int pass = 0; pass < most_reweightings && count > 0; ++pass) {
    Quadratic quadratic = prior_quadratic(moved);
    for (const Residual& residual : moved.residuals) {
      quadratic.add(residual.slopes, residual.error,
                    residual.weight * robust_weight(model, residual));
    }
    VectorXd lowest(count);
    VectorXd highest(count);
    for (int index = 0; index < count; ++index) {
      const Unknown& from = model.unknowns[index];
      const double position = moved.unknowns[index].position;
      quadratic.add({{index, 1}}, position - from.position, damping);
      lowest(index) = std::max(from.lowest, from.position - reach) - position;
      highest(index) = std::min(from.highest, from.position + reach) - position;
    }
    const VectorXd move = bounded_move(std::move(quadratic), lowest, highest);
    apply(move, moved);
    if (move.cwiseAbs().maxCoeff() < settled) {
      break;
    }
  }
  return moved;
}

std::vector<double> posterior_deviations(const LinearModel& model) {
  struct Series {
    double weight = 0;
    VectorXd weighted_slopes;
  };
  const auto count = static_cast<Index>(model.unknowns.size());
  Quadratic quadratic = prior_quadratic(model);
  std::map<std::pair<std::string, std::string>, Series> all_series;
  for (const Residual& residual : model.residuals) {
    const double weight = std::min(residual.weight, 1.0) * robust_weight(model, residual);
    quadratic.add(residual.slopes, 0, weight);
    Series& series = all_series
                         .try_emplace({residual.machine, residual.metric},
                                      Series{.weighted_slopes = VectorXd::Zero(count)})
                         .first->second;
    series.weight += weight;
    for (const Slope& slope : residual.slopes) {
      series.weighted_slopes(slope.unknown) += weight * slope.value;
    }
  }
  // Each series' shared error is one more unknown, eliminated by its Schur complement.
  const double variance = model.shared_error * model.shared_error;
  for (const auto& [name, series] : all_series) {
    const double share = variance / (1 + variance * series.weight);
    for (Index index = 0; index < count; ++index) {
      quadratic.curvature.col(index) -=
          share * series.weighted_slopes(index) * series.weighted_slopes;
    }
  }
  const Eigen::LLT<MatrixXd> factors(quadratic.curvature);
  std::vector<double> deviations(model.unknowns.size());
  for (Index index = 0; index < count; ++index) {
    const VectorXd covariances = factors.solve(VectorXd::Unit(count, index));
    deviations[index] = std::sqrt(covariances(index));
  }
  return deviations;
}

}  // namespace fabricast
