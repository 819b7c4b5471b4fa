#pragma once

#include "api/command.hpp"
#include "collectives/alternatives.hpp"

namespace fabricast {

struct CollectiveRequest {
  Operation operation = Operation::all_reduce;
  std::vector<Bytes> sizes;
  Communicator communicator;
  bool explain = false;
  /// Whether to warn of a free setting that would make the largest size faster.
  bool advise = false;
  /// Of the largest size.
  std::optional<std::string> trace_file;
  Workers workers;
};

struct SweptSize {
  Bytes size;
  CollectiveResult result;
  // Only when explained:
  std::string reason;
  std::vector<Alternative> algorithms;
  std::vector<Alternative> faster_settings;
};

/// A sentence that recommends a free setting.
std::string advice_for(const Alternative& faster, const SweptSize& run);

struct CollectiveSweep : Result {
  explicit CollectiveSweep(CollectiveRequest given);
  [[nodiscard]] Value fields() const override;

  CollectiveRequest request;
  /// For each size.
  std::vector<SweptSize> runs;
};

}  // namespace fabricast
