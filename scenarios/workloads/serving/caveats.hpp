#pragma once

#include "scenarios/workloads/serving/predict.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// Warns of what was accepted but is doubtful: in the model, the engine, the layout and the load.
void add_serving_caveats(const Fabric& fabric, const ServingSetup& setup, const Workload& workload,
                         Prediction& prediction);

}  // namespace fabricast
