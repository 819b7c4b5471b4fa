#pragma once

#include <string>
#include <vector>

#include "collectives/communicator.hpp"

namespace fabricast {

/// The same collective on the same hardware, run another way.
struct Alternative {
  /// What to do on the real machine, or the algorithm's name.
  std::string change;
  /// The --set override that simulates it.
  std::string setting;
  CollectiveResult result;
};

/// Settings that cost nothing and would take at least a fifth off `time`, the best proven first.
std::vector<Alternative> faster_free_settings(const Communicator& communicator, Operation operation,
                                              Bytes size, Duration time);

/// Every algorithm that the hardware can run, and last the best that the bare wires allow.
std::vector<Alternative> other_algorithms(const Communicator& communicator, Operation operation,
                                          Bytes size);

}  // namespace fabricast
