#pragma once

#include <string>
#include <vector>

#include "scenarios/workloads/serving/deployment.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// POSIX shell lines that start the deployment as it is simulated under these workloads. The
/// engine's budgets are spelled out, since its defaults change between releases. What no flag can
/// give is said in comments. Throws as Predictor::predict does.
std::string launch_command(const Fabric& fabric, const Deployment& deployment,
                           const std::vector<Workload>& workloads);

/// `text` as one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace fabricast
