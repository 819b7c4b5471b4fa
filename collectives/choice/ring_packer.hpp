#pragma once

#include "collectives/choice/host_map.hpp"
#include "collectives/choice/ring_search.hpp"

namespace fabricast {

/// What to pack into a host.
struct PackingRequest {
  /// Of the answer: its rates, farthest paths, `identical` and `one_gpu_at_nic`.
  Packing like;
  /// A chain has no closing hop, and meets the network at its first GPU, or its first two.
  bool chains = false;
  /// Whether a channel may leave by another NIC than it entered by. Rings then go in pairs, of
  /// which the second swaps the first one's NICs.
  bool cross_nic = false;
  std::size_t fewest = 1;
  std::size_t most = 32;
};

/// As many as fit, by a bounded backtracking search; none if that is below `fewest`.
Packing pack(const HostMap& host, const PackingRequest& request);

/// NCCL's last resort: one channel in the order of the PCIe tree, rated 0.1 GB/s.
Packing unplanned(const HostMap& host);

}  // namespace fabricast
