#pragma once

#include "api/command.hpp"
#include "scenarios/studies/compare/comparison.hpp"

namespace fabricast {

struct CompareRequest {
  Scenario scenario;
  /// Of the first fabric under the last load.
  std::optional<std::string> trace_file;
  Workers workers;
};

struct CompareResult : Result {
  explicit CompareResult(CompareRequest given);
  [[nodiscard]] Value fields() const override;

  CompareRequest request;
  Comparison comparison;
};

}  // namespace fabricast
