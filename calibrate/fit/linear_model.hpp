#pragma once

#include <string>
#include <vector>

// A fit near one point, as linear algebra. With x the logarithms of the parameters and e the
// logarithms of predicted over measured, a fit minimises
//
//   sum over residuals  weight * 1.5 * ln(1 + (e / scale)^2)
//   + sum over unknowns  ((x - centre) / deviation)^2 / 2
//
// within each unknown's bounds. The first sum is a Student t likelihood with two degrees of
// freedom: like a median, it is decided by the rows that can be explained. It has several minima,
// so a fit may first put the convex pseudo-Huber loss sqrt(1 + (e / scale)^2) - 1 for the
// logarithm.
namespace fabricast {

struct Unknown {
  std::string key;
  /// Logarithms.
  double position = 0;
  double lowest = 0;
  double highest = 0;
  /// The prior's centre is the position of the unknown `follows`, and without one `centre`.
  double centre = 0;
  int follows = -1;
  double deviation = 1;
};

struct Slope {
  int unknown = 0;
  double value = 0;
};

struct Residual {
  std::string machine;
  std::string metric;
  double error = 0;
  double weight = 1;
  double scale = 1;
  /// Of `error` against the unknowns that move it.
  std::vector<Slope> slopes;
};

struct LinearModel {
  std::vector<Unknown> unknowns;
  std::vector<Residual> residuals;
  /// The error that the residuals of one machine and metric share, which never averages out.
  double shared_error = 0;
  bool convex = false;
};

double cost_of(const LinearModel& model);
/// The model at its minimum, with each unknown at most `reach` from where it was, and held back
/// by a penalty of `damping` times half its squared move.
LinearModel minimised(const LinearModel& model, double damping, double reach);
/// Each unknown's posterior standard deviation. No residual counts as more than one measurement.
std::vector<double> posterior_deviations(const LinearModel& model);

}  // namespace fabricast
