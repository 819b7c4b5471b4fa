#pragma once

#include <string>
#include <vector>

#include "scenarios/plan/search.hpp"

namespace fabricast {

/// The search for the best concurrency of one candidate under one layout.
class Trial {
 public:
  /// `plan` must outlive the trial.
  Trial(const Plan& plan, Predictor predictor, Deployment deployment);

  /// Tries the plan's concurrencies, or else doubles the clients until a limit is passed or
  /// throughput stops growing.
  void climb();
  /// Bisects the step of the climb that passed a limit, while it might beat `rival_tok_s`.
  void refine(double rival_tok_s);

  /// By rising concurrency.
  [[nodiscard]] const std::vector<OperatingPoint>& points() const { return points_; }
  /// Zero if no point meets the limits.
  [[nodiscard]] double best_tok_s() const;
  /// For the best point, which must exist.
  [[nodiscard]] Offer offer() const;

  /// Which limit the first point passes, and by how much.
  [[nodiscard]] std::string violation() const;
  /// Why the layout does not fit, if it does not.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  /// Why the model or the fabric cannot take the layout, if they cannot.
  [[nodiscard]] const std::string& invalid() const { return invalid_; }

 private:
  [[nodiscard]] const OperatingPoint& best() const;
  [[nodiscard]] OperatingPoint simulate(int clients) const;

  const Plan& plan_;
  Predictor predictor_;
  Deployment deployment_;
  std::vector<OperatingPoint> points_;
  std::string refusal_;
  std::string invalid_;
};

}  // namespace fabricast
