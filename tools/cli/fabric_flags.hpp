#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {

/// `flags` followed by --set and --calibration.
std::vector<Flag> with_fabric_overrides(std::vector<Flag> flags);
/// A required --fabric.
Flag fabric_flag();
/// `fabric` with the user's --set and --calibration.
FabricSource fabric_source(const Arguments& arguments, const std::string& fabric);

}  // namespace fabricast
