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

/// Its first use is the port by which it leaves, and its last the one by which it arrives.
struct PlannedHop {
  PathClass path = PathClass::net;
  std::vector<PlannedUse> uses;

  /// Of its slowest link.
  [[nodiscard]] Rate rate() const;
};

/// Between two ranks of one host.
PlannedHop planned_hop(const Group& group, int src_rank, int dst_rank);
/// From a rank to the network through a NIC of its server, and back.
PlannedHop planned_exit(const Group& group, int rank, int nic);
PlannedHop planned_entry(const Group& group, int rank, int nic);

/// The rates that NCCL tries for a channel, fastest first.
std::vector<Rate> candidate_rates(const GpuPart& gpu, bool across_network);

/// What the library believes one of this GPU's NVLink or xGMI links carries.
Rate planned_nvlink_rate(const GpuPart& gpu);

}  // namespace fabricast
