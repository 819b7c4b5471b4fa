#pragma once

#include <array>
#include <string>
#include <vector>

#include "calibrate/logs/log.hpp"

// What a run's NCCL_* variables mean for the simulator.
namespace fabricast {

/// Those that choose the visible GPUs. Each chooses among those that the next one left.
inline constexpr std::array visibility_variables{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                 "ROCR_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"};
/// The rest of an environment may hold secrets.
bool is_recorded_variable(std::string_view name);

/// Fills in the settings that they force.
void apply_environment(CollectiveRun& run);

bool bounds_channels(const CollectiveRun& run);
/// The channels that they leave of the `usual` number.
int channels_allowed(const CollectiveRun& run, int usual);

/// The assignment that switches P2P off even over NVLink; empty if there is none.
std::string assignment_against_p2p(const CollectiveRun& run);

/// The assignment that leaves only TCP sockets between hosts; empty if there is none.
std::string assignment_against_rdma(const CollectiveRun& run);

/// Assignments that can change a time, and that no setting stands for.
std::vector<std::string> unmodelled_assignments(const CollectiveRun& run);

}  // namespace fabricast
