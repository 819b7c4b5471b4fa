#pragma once

#include "base/error.hpp"
#include "topologies/catalog/parameters.hpp"
#include "topologies/catalog/parts.hpp"

namespace fabricast {

/// The table of retired_parameters.toml.
const Value& retired_parameters();

/// Reads a stored calibration that was measured on `host`. A retired parameter becomes its
/// successor, unless the table sets that too. One without a successor is left out with a warning.
Estimates read_calibrated(const Value& table, const CpuPart& host, Warnings& warnings,
                          const Value& retired = retired_parameters());

}  // namespace fabricast
