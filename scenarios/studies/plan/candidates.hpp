#pragma once

#include "scenarios/studies/plan/plan.hpp"

namespace fabricast {

/// Fills in the plan's candidates from the file's [[candidate]] tables, their grids, its [design]
/// and [prices].
void read_candidates(const StudyFile& file, const FabricSource& command_line, Plan& plan);

}  // namespace fabricast
