#pragma once

#include "calibrate/calibration/evidence.hpp"

namespace fabricast {

/// Adds a serving benchmark's run as a deployment under a workload, from what its file says and
/// then from the user's flags. Throws an InputError if neither names a model that can be loaded.
void add_served_run(const ServingRun& run, const FabricSpec& spec, const LogHints& hints,
                    Evidence& evidence);

}  // namespace fabricast
