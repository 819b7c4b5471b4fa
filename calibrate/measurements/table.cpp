#include "calibrate/measurements/table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "base/error.hpp"

namespace fabricast {
namespace {

RowOutcome outcome_of(const Simulator& simulator, const Row& row) {
  try {
    return simulator(row);
  } catch (const InputError& error) {
    return {.refusal = error.what()};
  } catch (const DoesNotFit& error) {
    return {.refusal = error.what()};
  }
}

std::vector<RowOutcome> outcomes_of(const Setup& setup, const Parameters& parameters) {
  std::vector<RowOutcome> outcomes(setup.rows.size());
  try {
    const Simulator simulator = setup.prepare(parameters);
    std::ranges::transform(setup.rows, outcomes.begin(),
                           [&](const Row& row) { return outcome_of(simulator, row); });
  } catch (const InputError& error) {
    std::ranges::fill(outcomes, RowOutcome{.refusal = error.what()});
  }
  return outcomes;
}

Experiment experiment_of(Setup setup) {
  Experiment experiment{.machine = setup.machine.name};
  for (const Row& row : setup.rows) {
    experiment.figures.insert(experiment.figures.end(), row.figures.begin(), row.figures.end());
  }
  experiment.predict = [own = std::move(setup)](const Parameters& parameters) {
    std::vector<double> predicted;
    auto row = own.rows.begin();
    for (RowOutcome& outcome : outcomes_of(own, parameters)) {
      outcome.predicted.resize((row++)->figures.size());
      predicted.insert(predicted.end(), outcome.predicted.begin(), outcome.predicted.end());
    }
    return predicted;
  };
  return experiment;
}

}  // namespace

std::vector<RowResult> simulate(const Table& table,
                                const std::function<const Parameters&(const Machine&)>& parameters,
                                const Workers& workers) {
  std::vector<std::vector<RowOutcome>> outcomes(table.setups.size());
  const auto run = [&](std::size_t index) {
    const Setup& setup = table.setups[index];
    outcomes[index] = outcomes_of(setup, parameters(setup.machine));
  };
  parallel_for(outcomes.size(), run, workers);
  std::map<std::size_t, RowResult> by_index;
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Setup& setup = table.setups[index];
    for (std::size_t row = 0; row < setup.rows.size(); ++row) {
      by_index[setup.rows[row].index] = {setup.machine, setup.rows[row], outcomes[index][row]};
    }
  }
  std::vector<RowResult> results;
  results.reserve(by_index.size());
  for (auto& [index, result] : by_index) {
    results.push_back(std::move(result));
  }
  return results;
}

std::vector<Experiment> experiments_of(const Table& table, std::size_t rows_per_machine) {
  std::map<std::string, double> counts;
  for (const Setup& setup : table.setups) {
    counts[setup.machine.name] += static_cast<double>(setup.rows.size());
  }
  std::vector<Experiment> experiments;
  for (Setup setup : table.setups) {
    const double share = static_cast<double>(rows_per_machine) / counts[setup.machine.name];
    // A fixed stride could pick the same sizes from every sweep; the golden ratio has no period.
    std::erase_if(setup.rows, [&](const Row& row) {
      return std::fmod(static_cast<double>(row.index) * std::numbers::phi, 1) >= share;
    });
    std::erase_if(setup.rows, [](const Row& row) { return row.figures.front().weight == 0; });
    if (!setup.rows.empty()) {
      experiments.push_back(experiment_of(std::move(setup)));
    }
  }
  return experiments;
}

}  // namespace fabricast
