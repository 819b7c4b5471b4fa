#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"

namespace fabricast {

struct DesignedServer {
  /// "2cpu-2xpex89144-linked".
  std::string id;
  /// Those of its fabric file.
  Value keys;
};

/// The keys of a [design] table that say what may be built.
std::vector<std::string> design_keys();

/// Every server that a [design]'s parts can make within their lanes, the simplest first. GPUs are
/// shared evenly among like parents, and the fuller socket comes first, so no two of them differ
/// only in numbering. Throws an InputError if there is none.
std::vector<DesignedServer> wirings_of(const Value& design, Warnings& warnings);

}  // namespace fabricast
