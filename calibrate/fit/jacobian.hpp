#pragma once

#include <vector>

#include "calibrate/fit/experiment.hpp"
#include "calibrate/fit/linear_model.hpp"

namespace fabricast {

/// `base` with each unknown's key at its position.
Parameters parameters_at(const std::vector<Unknown>& unknowns, Parameters base);

/// The slopes of every figure, by finite differences through the simulator. Simulations are what a
/// fit costs, so an experiment is rerun only for the unknowns that it reads, only once those have
/// moved, and just twice for all those that did nothing the last time.
class Jacobian {
 public:
  /// `reads` lists the unknowns that each experiment reads. `experiments` must outlive this.
  Jacobian(const std::vector<Experiment>& experiments, const std::vector<std::vector<int>>& reads);

  /// `predictions` are those of `base` with the unknowns where they are.
  void refresh(const std::vector<Unknown>& unknowns, const Parameters& base,
               const Predictions& predictions, const Workers& workers);
  [[nodiscard]] std::vector<Slope> slopes(std::size_t experiment, std::size_t figure) const;
  /// Has the next refresh take an unknown's slopes anew, after a jump that they did not foresee.
  void forget(int unknown);
  /// The experiments that read an unknown.
  [[nodiscard]] std::vector<std::size_t> readers_of(int unknown) const;

 private:
  struct Column {
    int unknown = 0;
    /// The unknown's position when the slopes were taken.
    double taken_at = 0;
    /// One for each figure, or none before the first refresh.
    std::vector<double> slopes;
    bool downward = false;
  };
  /// One run of an experiment with the unknowns of these columns nudged.
  struct Trial {
    std::size_t experiment = 0;
    std::vector<Column*> columns;
  };

  using Run = std::function<std::vector<double>(const Trial&)>;

  std::vector<std::size_t> experiments_due(const std::vector<Unknown>& unknowns);
  /// Stores the slopes of the trials' columns.
  static void take_slopes(std::vector<Trial> trials, const Run& run, const Workers& workers);

  const std::vector<Experiment>* experiments_;
  /// By experiment.
  std::vector<std::vector<Column>> columns_;
};

}  // namespace fabricast
