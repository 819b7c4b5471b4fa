#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "calibrate/fit/experiment.hpp"

// A table of measurements, whatever it measures, with the means to simulate its rows.
namespace fabricast {

struct ErrorSources;

/// What a row was measured on: a fabric, or for a kernel one kind of GPU.
struct Machine {
  std::string name;
  /// "nvlink", "pcie" or "gpu".
  std::string group;
  /// The same for machines that are one server set up in different ways.
  std::string server;
};

struct Row {
  /// Its position in the file, by which its set-up finds what to simulate.
  std::size_t index = 0;
  /// "file:line".
  std::string place;
  /// The row's own columns, less its machine and its figures.
  Value columns;
  /// The row in a few words.
  std::string label;
  /// The name of the first figure, on which the row is scored.
  std::string quantity;
  std::vector<MeasuredFigure> figures;
};

struct RowOutcome {
  /// One for each of the row's figures, or none if the simulator refused it.
  std::vector<double> predicted;
  /// How the simulator got there, as a table; null if it has nothing to say.
  Value details;
  std::string refusal;
  /// Of the first figure, if the simulator knows them.
  std::shared_ptr<const ErrorSources> errors;
};

/// Refuses a row by throwing an InputError or DoesNotFit.
using Simulator = std::function<RowOutcome(const Row&)>;

/// Rows that share the work of setting up a simulation.
struct Setup {
  Machine machine;
  std::vector<Row> rows;
  /// Thread-safe. Refuses all rows by throwing an InputError.
  std::function<Simulator(const Parameters&)> prepare;
  std::string folder;
};

struct RowResult {
  Machine machine;
  Row row;
  RowOutcome outcome;
  std::string folder;
};

/// A figure about a whole table, beyond its scores.
struct Finding {
  /// A JSON field's name.
  std::string name;
  std::string about;
  double share = 0;
};

struct Table {
  /// The file's name without ".csv".
  std::string name;
  std::vector<Setup> setups;
  /// A fit's first rounds use no more of one machine's rows than this, unless it is told to.
  std::size_t rows_worth_fitting = 1000;
  /// Whether a row reads every parameter that it depends on itself, and takes nothing from a cache.
  /// A fit then simulates it again only when one of those has changed.
  bool reads_afresh = false;
  /// Whether the rows of one `source` on one machine share their quirks. Together they then weigh
  /// as the square root of their number.
  bool weighs_by_source = false;
  /// Optional. Takes the results of all rows, from the catalog, a fit or left-out fits.
  std::function<std::vector<Finding>(const std::vector<RowResult>&)> review;
  /// Optional. The parameters that size error bars, from the results of left-out fits.
  std::function<Estimates(const std::vector<RowResult>&)> size_errors;
  /// From reading it and its machines.
  Warnings warnings;
};

/// With a refusal in place of an exception.
RowOutcome outcome_of(const Simulator& simulator, const Row& row);

/// In the order of the folders and their files.
std::vector<RowResult> simulate(const Table& table,
                                const std::function<const Parameters&(const Machine&)>& parameters,
                                const Workers& workers = {});

/// For a fit, with at most about `rows_per_machine` rows spread evenly over each machine's.
std::vector<Experiment> experiments_of(const Table& table, std::size_t rows_per_machine);

}  // namespace fabricast
