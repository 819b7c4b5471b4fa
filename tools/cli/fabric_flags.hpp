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
/// That fabric, checked whole: a mistake in [serving] is refused even by a command that ignores it.
FabricSpec load_given_fabric(const Arguments& arguments, const std::string& flag = "--fabric");

}  // namespace fabricast
