#pragma once

#include "api/command.hpp"
#include "scenarios/studies/plan/ranking.hpp"

namespace fabricast {

struct PlanRequest {
  Plan plan;
  Workers workers;
  /// The name of the result to hand over, if not the winner.
  std::optional<std::string> pick;
};

struct PlanResult : Result {
  explicit PlanResult(PlanRequest given);
  [[nodiscard]] Value fields() const override;
  /// Less the texts of many lines.
  [[nodiscard]] Value rows() const override;
  /// Each line of each result's parts list, or only of the picked one's.
  [[nodiscard]] Value parts_rows(bool only_picked) const;

  PlanRequest request;
  Ranking ranking;
  /// Its position among the options, if there are any.
  std::size_t picked = 0;
};

}  // namespace fabricast
