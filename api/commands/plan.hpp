#pragma once

#include "api/command.hpp"
#include "scenarios/studies/plan/ranking.hpp"

namespace fabricast {

struct PlanRequest {
  Plan plan;
  Workers workers;
};

struct PlanResult : Result {
  explicit PlanResult(PlanRequest given);
  [[nodiscard]] Value fields() const override;

  PlanRequest request;
  Ranking ranking;
};

}  // namespace fabricast
