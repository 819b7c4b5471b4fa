#pragma once

#include <iosfwd>

#include "base/parallel.hpp"

namespace fabricast {

/// Redraws one line of `terminal`, and clears it when the work is done.
Progress progress_bar(std::ostream& terminal);

}  // namespace fabricast
