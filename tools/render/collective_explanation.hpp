#pragma once

#include <string>

#include "collectives/alternatives.hpp"

namespace fabricast {

/// Why a collective took its time, as JSON fields and as text.
struct CollectiveExplanation {
  Value fields;
  std::string text;
};

/// The rings, and each hop's transport.
CollectiveExplanation explain_rings(const Communicator& communicator);
/// The library's reason, the busiest resources, and what else could run.
CollectiveExplanation explain_run(const Communicator& communicator, Operation operation, Bytes size,
                                  const CollectiveResult& result);

/// A sentence that recommends a free setting.
std::string advice_for(const Alternative& faster, Bytes size, Duration time);

}  // namespace fabricast
