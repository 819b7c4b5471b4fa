#pragma once

#include <span>
#include <vector>

#include "sim/engine.hpp"

// The largest total rate of flows on fixed routes: maximise the sum of x, with x >= 0 and, for each
// resource, the weighted sum of its flows' x at most its capacity.
namespace fabricast {

using FlowUsage = std::span<const Usage>;

/// By the simplex method, which may stop as soon as the total reaches `enough`.
Rate largest_total_rate(const std::vector<FlowUsage>& flows, const std::vector<Resource>& resources,
                        Rate enough);

/// A lower bound in linear time: each flow in turn takes all that is left.
Rate greedy_total_rate(const std::vector<FlowUsage>& flows, const std::vector<Resource>& resources);

}  // namespace fabricast
