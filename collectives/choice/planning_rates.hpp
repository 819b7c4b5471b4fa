#pragma once

#include <vector>

#include "collectives/choice/group.hpp"

// The bandwidths with which NCCL plans (its graph/topo.h and search.cc). They steer its choices and
// are not measurements. The ideal library plans with the real ones.
namespace fabricast {

/// What a planned hop takes from one link direction, or from the link between two NUMA nodes.
struct PlannedUse {
  /// A resource's id, or a negative number for a pair of NUMA nodes.
  int link = 0;
  Rate capacity;
  double weight = 1;
};

std::vector<PlannedUse> planned_uses(const Group& group, int src_rank, int dst_rank);

/// The rates that NCCL tries for a ring, fastest first.
std::vector<Rate> candidate_ring_rates(const GpuPart& gpu, bool across_network);

/// What NCCL believes one of this GPU's NVLinks carries.
Rate planned_nvlink_rate(const GpuPart& gpu);

}  // namespace fabricast
