#pragma once

#include "api/command.hpp"
#include "collectives/replay/replay.hpp"

namespace fabricast {

struct ReplayRequest {
  Fabric fabric;
  CopySchedule schedule;
  bool summary = false;
  std::optional<std::string> trace_file;
};

struct ReplayResult : Result {
  explicit ReplayResult(ReplayRequest given);
  [[nodiscard]] Value fields() const override;
  /// With only the transfers from `first` up to `end`, so that millions can be written in pieces.
  [[nodiscard]] Value fields_between(int first, int end) const;

  ReplayRequest request;
  Replay replay;
};

}  // namespace fabricast
