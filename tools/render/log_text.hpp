#pragma once

#include <string>

#include "calibrate/logs/log.hpp"

namespace fabricast {

/// What a log holds, for people: its GPUs, then a table for each sweep and matrix.
std::string log_text(const Log& log);

}  // namespace fabricast
