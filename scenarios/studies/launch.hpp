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

/// The `NAME=value` words that give NCCL the fabric's settings.
std::string nccl_environment(const FabricSpec& fabric);
/// Measures a running server of any engine under a workload of fixed lengths.
std::string benchmark_command(const Deployment& deployment, const Workload& workload);

/// `text` as one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace fabricast
