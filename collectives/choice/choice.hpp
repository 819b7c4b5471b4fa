#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "collectives/choice/ring_search.hpp"

namespace fabricast {

/// One way to run a collective.
struct Method {
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  /// For one-shot: whether the kernel writes to its peers, in place of reading from them.
  bool pushes = false;
};

struct Choice {
  /// One where a real library decides. Otherwise several, of which the fastest counts.
  std::vector<Method> methods;
  /// A sentence for people.
  std::string reason;
  Warnings warnings;
};

/// Decides as the group's library would, also when that is a bad decision. Throws an InputError if
/// the settings force an algorithm that the hardware cannot run.
Choice choose(const Group& group, const RingSet& rings, Operation operation, Bytes size);

bool implements(Algorithm algorithm, Operation operation);
/// Why the group's hardware cannot run an algorithm; empty if it can.
std::string obstacle_to(Algorithm algorithm, const Group& group, Operation operation);
/// Whether the operation is sends and receives, with no algorithm to choose.
bool is_exchange(Operation operation);
/// Whether libraries have kernels for it that work straight on their peers' buffers.
bool has_symmetric_kernel(Operation operation);

}  // namespace fabricast
