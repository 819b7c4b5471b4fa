#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/economics.hpp"
#include "scenarios/studies/study_file.hpp"
#include "scenarios/studies/training_task.hpp"

// A scenario file as checked plain data. docs/scenarios.md describes the file.
namespace fabricast {

inline constexpr std::size_t most_cells = 100'000;

/// One run, as positions in a scenario's four lists.
struct Cell {
  std::size_t fabric = 0;
  std::size_t model = 0;
  std::size_t lengths = 0;
  std::size_t load = 0;
  friend auto operator<=>(const Cell&, const Cell&) = default;
};

/// A cell, and the one it is held against.
struct Pairing {
  Cell subject;
  std::optional<Cell> baseline;
};

/// Every combination of these positions.
struct Selection {
  std::vector<std::size_t> fabrics;
  std::vector<std::size_t> models;
  std::vector<std::size_t> lengths;
  std::vector<std::size_t> loads;

  /// Fabric by fabric, with the load varying fastest. Throws an InputError at `place` for more
  /// than most_cells.
  [[nodiscard]] std::vector<Cell> cells(const std::string& place = "") const;
};

enum class Metric {
  output_tok_s,
  cost_per_million_tokens,
  fits,
  train_tok_s,
  peer_duplex_gb_s,
  all_to_all_duplex_gb_s,
  all_to_all_total_tb_s
};
inline constexpr EnumNames<Metric, 7> metric_names{
    "metric",
    {"output_tok_s", "cost_per_million_tokens", "fits", "train_tok_s", "peer_duplex_gb_s",
     "all_to_all_duplex_gb_s", "all_to_all_total_tb_s"}};
constexpr bool needs_serving(Metric metric) { return metric <= Metric::fits; }

/// A cell's own figure, or its ratio to the baseline's, or that ratio less one.
enum class Relation { plain, ratio, gain };

/// One figure for each pairing.
struct Measure {
  Metric metric = Metric::output_tok_s;
  Metric baseline_metric = Metric::output_tok_s;
  Relation relation = Relation::plain;
  std::vector<Pairing> pairings;
  /// For train_tok_s.
  TrainingTask training;
  std::string place;
};

enum class Aggregate { min, max, mean };
inline constexpr EnumNames<Aggregate, 3> aggregate_names{"aggregate", {"min", "max", "mean"}};

enum class Test { at_least, above, at_most, below, about };
inline constexpr EnumNames<Test, 5> test_names{"test",
                                               {"at_least", "above", "at_most", "below", "about"}};

struct Check {
  std::string name;
  Measure measure;
  /// Subtracted cell by cell, or mean from mean.
  std::optional<Measure> minus;
  Aggregate take = Aggregate::mean;
  Test test = Test::at_least;
  double claimed = 0;
  /// For `about`: the share of `claimed` by which a figure may miss it.
  double within = 0;
};

/// Holds if all its checks do.
struct Claim {
  std::string name;
  std::vector<Check> checks;
};

/// A gain in output tokens/s under changed conditions.
struct WhatIf {
  std::string name;
  Measure measure;
};

struct Scenario {
  Heading heading;
  Economics economics;
  /// All that the grid, the claims and the what-ifs use. A fabric's id is its name here.
  std::vector<FabricSpec> fabrics;
  std::vector<ServedModel> models;
  std::vector<Workload> lengths;
  std::vector<Workload> loads;
  /// In place of serving. There is then one workload and one load, both empty.
  std::optional<TrainingTask> training;
  /// The cells that are shown, with gains over its first fabric.
  Selection grid;
  std::vector<Claim> claims;
  std::string what_if_about;
  std::vector<WhatIf> what_ifs;
  Warnings warnings;

  [[nodiscard]] Workload workload(const Cell& cell) const {
    return combined(lengths[cell.lengths], loads[cell.load]);
  }
};

/// A shipped scenario's name or a path.
StudyFile open_scenario(const std::string& name);
/// The overrides and calibrations of `command_line` apply to every fabric.
Scenario read_scenario(const StudyFile& file, const FabricSource& command_line = {});
/// One deployment on several fabrics. The workloads differ in their load alone.
Scenario side_by_side(const std::vector<FabricSource>& fabrics, const Deployment& deployment,
                      const std::vector<Workload>& workloads);

}  // namespace fabricast
