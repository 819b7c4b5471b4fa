#pragma once

#include <string>
#include <vector>

#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// A fabric file that needs no other and reads back as `spec`, with `comments` at its top.
std::string write_fabric_spec(const FabricSpec& spec,
                              const std::vector<std::string>& comments = {});

}  // namespace fabricast
