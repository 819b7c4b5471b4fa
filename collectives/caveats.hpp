#pragma once

#include "collectives/choice/choice.hpp"
#include "collectives/communicator.hpp"

namespace fabricast {

/// Adds to `result` what measurements cannot vouch for when `group` runs it.
void add_caveats(const Group& group, const RingSet& rings, CollectiveResult& result);

}  // namespace fabricast
