#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/search.hpp"

namespace fabricast {

/// The search for each workload's best concurrency, on one candidate under one layout.
class Trial {
 public:
  /// `plan` must outlive the trial.
  Trial(const Plan& plan, Predictor predictor, Deployment deployment);

  /// Tries the plan's concurrencies, or else doubles the clients until a limit is passed or
  /// throughput stops growing.
  void climb();
  /// Bisects the steps of the climb that passed a limit, unless `rival_tok_s` is out of reach.
  void refine(double rival_tok_s);

  /// Whether the layout is valid and fits. Otherwise one of the two texts below says why.
  [[nodiscard]] bool ran() const { return !curves_.workloads.empty(); }
  [[nodiscard]] const std::string& invalid() const { return invalid_; }
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  [[nodiscard]] const LayoutCurves& curves() const { return curves_; }
  /// Zero if some workload never meets its limits.
  [[nodiscard]] double best_tok_s() const;
  /// For the best point, which must exist.
  [[nodiscard]] Offer offer() const;

  // With the fewest clients tried, in a trial that ran: the greatest strain, and that in words.
  [[nodiscard]] double least_strain() const;
  [[nodiscard]] std::string violation() const;

 private:
  [[nodiscard]] std::vector<RunPoint> climb(const MixEntry& entry);
  [[nodiscard]] RunPoint simulate(const MixEntry& entry, int clients);
  [[nodiscard]] std::size_t most_strained() const;

  const Plan& plan_;
  Predictor predictor_;
  Deployment deployment_;
  LayoutCurves curves_;
  /// Of the last run.
  int max_batch_tokens_ = 0;
  std::string invalid_;
  std::string refusal_;
};

}  // namespace fabricast
