// A table's rows as the experiments of a fit.
#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numbers>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "calibrate/measurements/table.hpp"

namespace fabricast {
namespace {

/// A row's recent predictions, each with the values of the parameters that it read.
class RowMemory {
 public:
  std::optional<std::vector<double>> recall(const Parameters& parameters) {
    const std::scoped_lock lock(mutex_);
    const auto unchanged = [&](const auto& read) {
      return parameters.get(read.first) == read.second;
    };
    const auto found = std::ranges::find_if(
        recent_, [&](const Run& run) { return std::ranges::all_of(run.reads, unchanged); });
    if (found == recent_.end()) {
      return std::nullopt;
    }
    recent_.splice(recent_.begin(), recent_, found);
    return found->predicted;
  }

  void keep(const std::set<std::string>& keys, const Parameters& parameters,
            const std::vector<double>& predicted) {
    // More than a row reads, so that the point at which slopes are taken outlasts their trials.
    constexpr std::size_t most_kept = 20;
    Run run{.predicted = predicted};
    for (const std::string& key : keys) {
      run.reads.emplace_back(key, parameters.get(key));
    }
    const std::scoped_lock lock(mutex_);
    recent_.push_front(std::move(run));
    recent_.resize(std::min(recent_.size(), most_kept));
  }

 private:
  struct Run {
    std::vector<std::pair<std::string, double>> reads;
    std::vector<double> predicted;
  };

  std::mutex mutex_;
  std::list<Run> recent_;
};

/// Empty if the set-up refuses all its rows.
Simulator prepared(const Setup& setup, const Parameters& parameters) {
  try {
    return setup.prepare(parameters);
  } catch (const InputError&) {
    return {};
  }
}

/// Zeros for a refused row.
std::vector<double> figures_of(const Simulator& simulator, const Row& row) {
  std::vector<double> figures =
      simulator ? outcome_of(simulator, row).predicted : std::vector<double>();
  figures.resize(row.figures.size());
  return figures;
}

std::vector<double> predict_afresh(const Setup& setup, const Parameters& parameters) {
  const Simulator simulator = prepared(setup, parameters);
  std::vector<double> predicted;
  for (const Row& row : setup.rows) {
    std::ranges::copy(figures_of(simulator, row), std::back_inserter(predicted));
  }
  return predicted;
}

std::vector<double> predict_changed(const Setup& setup, const Parameters& parameters,
                                    std::vector<RowMemory>& memories) {
  const auto log = std::make_shared<ParameterLog>();
  std::optional<Simulator> simulator;
  std::set<std::string> read_by_all;
  std::vector<double> predicted;
  for (std::size_t row = 0; row < setup.rows.size(); ++row) {
    std::optional<std::vector<double>> figures = memories[row].recall(parameters);
    if (!figures) {
      if (!simulator) {
        Parameters watched = parameters;
        watched.record_reads(log);
        simulator = prepared(setup, watched);
        read_by_all = log->keys();
      }
      log->clear();
      figures = figures_of(*simulator, setup.rows[row]);
      std::set<std::string> keys = log->keys();
      keys.insert(read_by_all.begin(), read_by_all.end());
      memories[row].keep(keys, parameters, *figures);
    }
    std::ranges::copy(*figures, std::back_inserter(predicted));
  }
  return predicted;
}

Experiment experiment_of(Setup setup, bool reads_afresh) {
  Experiment experiment{.machine = setup.machine.name};
  for (const Row& row : setup.rows) {
    experiment.figures.insert(experiment.figures.end(), row.figures.begin(), row.figures.end());
  }
  const auto memories =
      std::make_shared<std::vector<RowMemory>>(reads_afresh ? setup.rows.size() : 0);
  experiment.predict = [own = std::move(setup), memories](const Parameters& parameters) {
    return memories->empty() ? predict_afresh(own, parameters)
                             : predict_changed(own, parameters, *memories);
  };
  return experiment;
}

/// A fit divides each weight by the machine's rows, which this undoes first.
void weigh_by_source(std::vector<Setup>& setups, const std::map<std::string, double>& of_machine) {
  constexpr double rows_of_unit_weight = 25;
  std::map<std::string, std::map<std::string, double>> of_source;
  for (const Setup& setup : setups) {
    for (const Row& row : setup.rows) {
      ++of_source[setup.machine.name][row.columns.at("source").as_text()];
    }
  }
  for (Setup& setup : setups) {
    for (Row& row : setup.rows) {
      const double alike = of_source[setup.machine.name][row.columns.at("source").as_text()];
      for (MeasuredFigure& figure : row.figures) {
        figure.weight *= of_machine.at(setup.machine.name) / std::sqrt(alike * rows_of_unit_weight);
      }
    }
  }
}

}  // namespace

std::vector<Experiment> experiments_of(const Table& table, std::size_t rows_per_machine) {
  std::vector<Setup> setups = table.setups;
  std::map<std::string, double> counts;
  for (const Setup& setup : setups) {
    counts[setup.machine.name] += static_cast<double>(setup.rows.size());
  }
  if (table.weighs_by_source) {
    weigh_by_source(setups, counts);
  }
  std::vector<Experiment> experiments;
  for (Setup& setup : setups) {
    const double share = static_cast<double>(rows_per_machine) / counts[setup.machine.name];
    // A fixed stride could pick the same sizes from every sweep; the golden ratio has no period.
    std::erase_if(setup.rows, [&](const Row& row) {
      return std::fmod(static_cast<double>(row.index) * std::numbers::phi, 1) >= share;
    });
    std::erase_if(setup.rows, [](const Row& row) { return row.figures.front().weight == 0; });
    if (!setup.rows.empty()) {
      experiments.push_back(experiment_of(std::move(setup), table.reads_afresh));
    }
  }
  return experiments;
}

}  // namespace fabricast
