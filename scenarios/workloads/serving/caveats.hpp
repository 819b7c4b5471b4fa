#pragma once

#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/share_out.hpp"

namespace fabricast {

/// Warns of what was accepted but is doubtful: in the model, the engine, the layout and the load.
void add_serving_caveats(const Fabric& fabric, const Pool& pool, const Workload& workload,
                         Prediction& prediction);

}  // namespace fabricast
