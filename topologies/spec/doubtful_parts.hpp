#pragma once

#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// Warns of names that pick no fitted parameters, and of hardware that no server has.
Warnings doubtful_parts(const FabricSpec& spec);

}  // namespace fabricast
