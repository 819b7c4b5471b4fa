#pragma once

#include <compare>
#include <vector>

#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// How well two GPUs are joined. The smaller is the better.
struct Distance {
  PathClass path = PathClass::nvl;
  Duration per_gigabyte;
  Duration latency;
  auto operator<=>(const Distance&) const = default;
};

Distance distance_between(const Fabric& fabric, int src, int dst);

/// All GPUs, ordered so that consecutive ones make good groups: the best-joined first, and each
/// followed by its nearest. Only the wiring decides; where it ties, GPUs keep their index order.
GpuList gpus_by_wiring(const Fabric& fabric);

/// " on GPUs 0,2,1,3"; empty for the first GPUs in index order.
std::string placement_text(const GpuList& gpus);

}  // namespace fabricast
