#pragma once

#include "topologies/spec/wiring.hpp"

// What a fabric file may say, but the model cannot vouch for. Each adds to `spec.warnings`.
namespace fabricast {

/// Each NIC takes an x16 slot beside a GPU. `spare` is what read_wiring returned.
void warn_of_nic_lanes(const std::vector<SpareLanes>& spare, FabricSpec& spec);

void warn_of_nccl_version(FabricSpec& spec);

}  // namespace fabricast
