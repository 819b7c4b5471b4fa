#pragma once

#include "base/value.hpp"

namespace fabricast {

/// Names the reading of each figure that could be meant otherwise, such as "1Gb", "1,024",
/// "128.000" or a power of 6.5. For any document: a fabric, a scenario, a plan or flags.
Warnings doubtful_figures(const Value& document);

}  // namespace fabricast
