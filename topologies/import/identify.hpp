#pragma once

#include <string>

#include "topologies/import/machine.hpp"

// From the names and ids that tools print to catalog parts. Guesses are noted in `fabric`.
namespace fabricast {

/// For a name as a driver gives it. Empty if the catalog lacks that GPU.
std::string gpu_id_of(const std::string& name);

/// Throws an InputError at `file` if the part is unknown and none was chosen.
GpuPart identify_gpu(const DetectedMachine& machine, const std::string& chosen,
                     const std::string& file, ImportedFabric& fabric);

/// Needs `fabric.spec.gpu`, whose age picks a host where the machine names none.
CpuPart identify_cpu(const DetectedMachine& machine, const std::string& chosen,
                     ImportedFabric& fabric);

}  // namespace fabricast
