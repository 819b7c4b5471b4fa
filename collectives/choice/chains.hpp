#pragma once

#include <cstddef>
#include <vector>

#include "collectives/choice/group.hpp"

namespace fabricast {

/// How many network adapters are the nearest to some of these ranks.
std::size_t count_adapters(const Group& group, const std::vector<int>& ranks);

/// Cuts `count` of one host's `rings` open, for the network to join to other hosts' chains. As far
/// as the rings allow, each adapter lets in one chain and lets out one, at a GPU beside it.
std::vector<std::vector<int>> cut_chains(const Group& group,
                                         const std::vector<std::vector<int>>& rings,
                                         std::size_t count);

}  // namespace fabricast
