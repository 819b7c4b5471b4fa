#pragma once

#include "calibrate/calibration/diagnosis.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// Writes into the diagnosis the link states, ACS and peer access that the files show outright.
void note_stated_faults(const Evidence& evidence, Diagnosis& diagnosis);

/// The links of the PCIe tree above GPUs and switches.
std::vector<Link> tree_links(const Fabric& fabric);
/// Such as "gpu2->sw0".
std::string link_name(const Fabric& fabric, const Link& link);
FabricSpec with_link(const Fabric& fabric, const Link& link, LinkSpec state);

}  // namespace fabricast
