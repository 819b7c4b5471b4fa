#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/search.hpp"

namespace fabricast {

/// The search for the best concurrency of each of one model's workloads, on one candidate under
/// one layout and its settings.
class Trial {
 public:
  /// `plan` must outlive the trial.
  Trial(const Plan& plan, std::size_t model, Predictor predictor, Variant variant);

  /// Tries the plan's concurrencies, or else doubles the clients until a limit is passed or
  /// throughput stops growing.
  void climb();
  /// Bisects the steps of the climb that passed a limit, unless `rival_tok_s` is out of reach.
  void refine(double rival_tok_s);

  /// Whether the layout is valid and fits. Otherwise one of the two texts below says why.
  [[nodiscard]] bool ran() const { return !curves_.workloads.empty(); }
  [[nodiscard]] const std::string& invalid() const { return invalid_; }
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  [[nodiscard]] std::size_t model() const { return model_; }
  [[nodiscard]] const Variant& variant() const { return variant_; }
  [[nodiscard]] const Predictor& predictor() const { return predictor_; }
  [[nodiscard]] const LayoutCurves& curves() const { return curves_; }
  /// Zero if some workload never meets its limits.
  [[nodiscard]] double best_tok_s() const { return best_tok_s_; }

  // With the fewest clients tried, in a trial that ran: the greatest strain, and that in words.
  [[nodiscard]] double least_strain() const;
  [[nodiscard]] std::string violation() const;

 private:
  [[nodiscard]] std::vector<RunPoint> climb(const MixEntry& entry);
  [[nodiscard]] RunPoint simulate(const MixEntry& entry, int clients);
  [[nodiscard]] double mixed_peak(bool within_limits) const;
  [[nodiscard]] std::size_t most_strained() const;

  const Plan& plan_;
  std::size_t model_;
  /// The model's part of the plan's.
  std::vector<MixEntry> mix_;
  Predictor predictor_;
  Variant variant_;
  LayoutCurves curves_;
  double best_tok_s_ = 0;
  bool refined_ = false;
  /// Of the last run.
  int max_batch_tokens_ = 0;
  std::string invalid_;
  std::string refusal_;
};

enum class Detail { figures, errors };
/// The best point of these trials together: one for each of the plan's models, each within its
/// limits.
Offer offer_of(const Plan& plan, const std::vector<const Trial*>& chosen, Detail detail);

}  // namespace fabricast
