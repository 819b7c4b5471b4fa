#pragma once

#include "api/command.hpp"
#include "topologies/analysis/summary.hpp"

namespace fabricast {

struct ShowRequest {
  FabricSpec spec;
  /// Whose pairs to list; empty for all.
  GpuList gpus;
  /// A picture or a fabric file needs the summary's fabric alone.
  bool wiring_only = false;
};

struct ShowResult : Result {
  explicit ShowResult(ShowRequest given);
  [[nodiscard]] Value fields() const override;
  [[nodiscard]] Value rows() const override;

  ShowRequest request;
  FabricSummary summary;
};

}  // namespace fabricast
