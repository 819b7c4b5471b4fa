#pragma once

#include <string>

#include "calibrate/calibration/evidence.hpp"

namespace fabricast {

/// Throws an InputError at `place` if the fabric has fewer GPUs than were `measured`.
void check_gpu_count(int measured, const FabricSpec& spec, const std::string& place);

/// The fabric's GPUs behind `devices`, under an assignment such as "CUDA_VISIBLE_DEVICES=0,4".
/// Empty, with a warning, if that does not tell.
GpuList visible_gpus(const std::string& assignment, const GpuList& devices, const FabricSpec& spec,
                     const std::string& file, Warnings& warnings);

/// Adds a logged run as a sweep on the fabric's GPUs, or says why it is left out.
void add_run(const CollectiveRun& run, const FabricSpec& spec, const LogHints& hints,
             Evidence& evidence);

}  // namespace fabricast
