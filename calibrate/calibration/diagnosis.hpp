#pragma once

#include <vector>

#include "calibrate/calibration/evidence.hpp"

namespace fabricast {

struct Diagnosis {
  /// With the faults written into its wiring, so that no part's parameter has to explain them.
  FabricSpec spec;
  std::vector<Fault> faults;
  /// Of figures that stay far from the expected ones.
  Warnings warnings;
  /// The figures that are the parts' doing, once the faults are in the wiring.
  Evidence trusted;
};

/// Finds links that trained down, ACS, and P2P out of use: from what the probe saw, and from
/// figures that are far too slow until the simulator is given such a fault. Figures that stay far
/// off are not trusted.
Diagnosis diagnose(const Evidence& evidence, const FabricSpec& spec, const Parameters& parameters,
                   const Workers& workers);

}  // namespace fabricast
