#pragma once

#include "api/command.hpp"
#include "calibrate/measurements/choices.hpp"
#include "calibrate/measurements/folder.hpp"
#include "calibrate/measurements/scores.hpp"

namespace fabricast {

struct ValidateRequest {
  MeasurementSource source;
  std::optional<std::string> baseline_file;
  bool all_rows = false;
  Workers workers;
};

struct ValidateResult : Result {
  explicit ValidateResult(ValidateRequest given);
  [[nodiscard]] Value fields() const override;
  [[nodiscard]] Value rows() const override;
  /// All rows in the order of the file, or the worst few.
  [[nodiscard]] std::vector<const RowResult*> listed_rows(const ScoredTable& table) const;

  ValidateRequest request;
  std::vector<ScoredTable> tables;
  std::vector<ChoiceRow> choices;
};

}  // namespace fabricast
