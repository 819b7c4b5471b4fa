#pragma once

#include <vector>

#include "scenarios/workloads/serving/predict.hpp"
#include "tools/cli/command.hpp"

namespace fabricast {

/// The flags that name a model, a layout, an engine and workloads. None is marked as required,
/// since `compare` can take them from a scenario; the readers below say which one is missing.
std::vector<Flag> serving_flags();

Deployment deployment_from(const Arguments& arguments);
/// One for each --concurrency or --rate, in the order given.
std::vector<Workload> workloads_from(const Arguments& arguments);

/// "64", "max" or "2.5/s".
std::string load_text(const Workload& workload);

/// The JSON fields of one prediction, with the interval that `terms` give.
Value prediction_fields(const Workload& workload, const Prediction& prediction,
                        const ErrorTerms& terms);

}  // namespace fabricast
