#pragma once

#include "api/command.hpp"

namespace fabricast {

/// Warns of each --set and --calibration without which `result` would be the same. It finds them
/// by running the command again, so it holds for keys and commands that are added later.
void warn_of_idle_settings(const Arguments& arguments, Result& result);

}  // namespace fabricast
