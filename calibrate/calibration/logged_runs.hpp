#pragma once

#include <string>

#include "calibrate/calibration/evidence.hpp"

namespace fabricast {

/// Throws an InputError at `place` if the fabric has fewer GPUs than were `measured`.
void check_gpu_count(int measured, const FabricSpec& spec, const std::string& place);

/// Adds a logged run as a sweep on the fabric's GPUs, or says why it is left out.
void add_run(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
             Evidence& evidence);

}  // namespace fabricast
