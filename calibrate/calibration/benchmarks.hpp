#pragma once

#include "calibrate/calibration/evidence.hpp"
#include "calibrate/measurements/table.hpp"

namespace fabricast {

/// The evidence as rows to simulate on `spec`, with exactly the parameters given. Every figure but
/// a served throughput is a time, and the kind of benchmark takes the place of the machine.
Table benchmarks_of(const Evidence& evidence, const FabricSpec& spec);

}  // namespace fabricast
