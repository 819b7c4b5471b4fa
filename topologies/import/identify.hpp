#pragma once

#include <string>

#include "topologies/import/machine.hpp"

// From the names and ids that tools print to catalog parts. Both note their guesses in `fabric`.
namespace fabricast {

/// Throws an InputError at `file` if the part is unknown and none was chosen.
GpuPart identify_gpu(const DetectedMachine& machine, const std::string& chosen,
                     const std::string& file, ImportedFabric& fabric);

/// Needs `fabric.spec.gpu`, whose age picks a host where the machine names none.
CpuPart identify_cpu(const DetectedMachine& machine, const std::string& chosen,
                     ImportedFabric& fabric);

}  // namespace fabricast
