#pragma once

#include "base/text.hpp"
#include "topologies/analysis/summary.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast::testing {

struct Imported {
  FabricSummary summary;
  std::string guesses;
  std::string warnings;

  [[nodiscard]] const FabricSpec& spec() const { return summary.fabric.spec(); }
  [[nodiscard]] PathClass path(int src, int dst) const {
    return summary.fabric.path_class(src, dst);
  }
};

/// Through the written file, as a user gets it.
inline Imported imported(const DetectedMachine& machine, const PartChoices& choices = {}) {
  const ImportedFabric fabric = fabric_of_machine(machine, choices, "dump");
  return {summarise(parse_fabric_spec(write_fabric_spec(fabric.spec), "out.toml")),
          join(fabric.guesses, "\n"), join(fabric.warnings.messages(), "\n")};
}

}  // namespace fabricast::testing
