#pragma once

#include "api/command.hpp"
#include "topologies/import/machine.hpp"

namespace fabricast {

struct ImportRequest {
  std::string file;
  PartChoices parts;
  std::string output;
};

struct ImportResult : Result {
  explicit ImportResult(ImportRequest given);
  [[nodiscard]] Value fields() const override;

  ImportRequest request;
  ImportedFabric fabric;
  /// Of all servers.
  int gpus = 0;
};

}  // namespace fabricast
