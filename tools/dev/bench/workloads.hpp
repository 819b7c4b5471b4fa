#pragma once

#include <string>

#include "base/quantity.hpp"

// The schedules and networks of the engine's benchmarks, as the files that `replay` reads. Sizes
// are drawn from 1 to 2 MiB with a fixed seed, so that no two flows finish together.
namespace fabricast::bench {

/// Of every link, in each direction. Links have no latency.
inline constexpr Rate link_rate = gb_per_s(50);

/// Each step of a rank follows its own last step and that of the rank before it.
std::string ring_schedule(int ranks, int steps);
std::string all_to_all_schedule(int ranks);
/// Leaf switches with one uplink each to a spine, or one switch if a leaf holds every rank.
std::string leaf_fabric(int ranks, int ranks_per_leaf);

}  // namespace fabricast::bench
