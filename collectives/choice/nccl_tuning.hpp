#pragma once

#include <vector>

#include "collectives/choice/ring_search.hpp"

namespace fabricast {

/// What NCCL expects one way of running a collective to take.
struct NcclEstimate {
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  Duration time;
};

/// NCCL's own model (its graph/tuning.cc) for each way that the hardware and settings permit,
/// lowest first. It predicts what NCCL chooses, and says little about the time that really takes.
std::vector<NcclEstimate> nccl_estimates(const Group& group, const RingSet& rings,
                                         Operation operation, Bytes size, Algorithm wanted);

/// Whether the group has Hopper or later GPUs on NVSwitch. Only all-reduce goes on between hosts,
/// which must each have the same number of GPUs, and more than two.
bool can_use_nvls(const Group& group, Operation operation);
/// LL128 relies on 128-byte stores arriving whole, which only NVLink and a near NIC promise.
bool can_use_ll128(const Group& group, const Packing& ways);
/// The ranks of a host that take part in an NVLS tree across hosts: one for each NIC.
int nvls_heads(const Group& group);

}  // namespace fabricast
