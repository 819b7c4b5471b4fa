#include "calibrate/measurements/table.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"

namespace fabricast {
namespace {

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

}  // namespace

RowOutcome outcome_of(const Simulator& simulator, const Row& row) {
  try {
    return simulator(row);
  } catch (const InputError& error) {
    return {.refusal = error.what()};
  } catch (const DoesNotFit& error) {
    return {.refusal = error.what()};
  }
}

std::vector<RowResult> simulate(const Table& table,
                                const std::function<const Parameters&(const Machine&)>& parameters,
                                const Workers& workers) {
  std::vector<std::vector<RowOutcome>> outcomes(table.setups.size());
  const auto run = [&](std::size_t index) {
    const Setup& setup = table.setups[index];
    outcomes[index] = outcomes_of(setup, parameters(setup.machine));
  };
  parallel_for(outcomes.size(), run, workers);
  std::map<std::string, std::size_t> folders;
  std::map<std::pair<std::size_t, std::size_t>, RowResult> by_index;
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Setup& setup = table.setups[index];
    const std::size_t folder = folders.emplace(setup.folder, folders.size()).first->second;
    for (std::size_t row = 0; row < setup.rows.size(); ++row) {
      by_index[{folder, setup.rows[row].index}] = {setup.machine, setup.rows[row],
                                                   outcomes[index][row], setup.folder};
    }
  }
  std::vector<RowResult> results;
  results.reserve(by_index.size());
  for (auto& [index, result] : by_index) {
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace fabricast
