#pragma once

#include <functional>
#include <memory>

#include "collectives/choice/choice.hpp"

namespace fabricast {

/// A method cut into channels, rounds and slices as NCCL would cut it.
struct Pipeline {
  Method method;
  Job job;
  /// The rounds after which every further one takes the same time.
  int rounds_to_fill = 2;
  /// For `job`, or for one with fewer rounds of the same size.
  std::function<std::unique_ptr<Schedule>(const Job&)> make_schedule;
};

Pipeline make_pipeline(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                       Method method);

}  // namespace fabricast
