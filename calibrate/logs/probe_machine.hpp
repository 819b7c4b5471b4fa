#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topologies/import/machine.hpp"

namespace fabricast {

/// The server that fabricast-probe ran on. Empty if `text` is not its output.
std::optional<DetectedMachine> machine_of_probe(std::string_view text, const std::string& file);

}  // namespace fabricast
