#pragma once

#include "topologies/import/machine.hpp"

namespace fabricast {

/// Fills in the sockets, switches and PCIe links of `fabric`, whose GPU is already chosen.
void import_pcie_tree(const DetectedMachine& machine, const CpuPart& cpu, ImportedFabric& fabric);

}  // namespace fabricast
