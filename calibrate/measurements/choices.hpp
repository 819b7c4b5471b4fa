#pragma once

#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "calibrate/measurements/folder.hpp"

// Scores the library model against choices.csv: a table of what the real library chose. It holds
// no measurement, and fits no parameter.
namespace fabricast {

struct Decision {
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  /// Zero if the model refused the row.
  int channels = 0;
  friend bool operator==(const Decision&, const Decision&) = default;
};

struct ChoiceRow {
  /// "file:line".
  std::string place;
  std::string fabric;
  /// The columns that describe the call.
  Value columns;
  /// Whether the fabric has NICs.
  bool networked = false;
  Decision listed;
  Decision modelled;
  std::string refusal;
};

/// The share of some rows on which the model agrees.
struct Agreement {
  /// "server" for fabrics without NICs, "network" for the others, or "all".
  std::string group;
  std::size_t rows = 0;
  /// Of algorithm and protocol together.
  double methods = 0;
  double channels = 0;
};

/// Replays the choices.csv of each folder that has one. It then takes that table out of `source`,
/// and the folders that leave read_measurements nothing to do.
std::vector<ChoiceRow> replay_choices(MeasurementSource& source, const Workers& workers);

/// For each group that has rows.
std::vector<Agreement> agreement_of(const std::vector<ChoiceRow>& rows);

/// `groups`, each with its agreement, and `differences`: the rows that the model decides otherwise.
Value choice_fields(const std::vector<ChoiceRow>& rows);

}  // namespace fabricast
