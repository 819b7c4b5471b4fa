#pragma once

#include "collectives/choice/ring_search.hpp"

namespace fabricast {

/// The rings, chains and channels that NCCL's graph/search.cc and connect.cc arrive at.
RingSet search_as_nccl(const Group& group);

}  // namespace fabricast
