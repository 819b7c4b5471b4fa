#pragma once

#include <string>

#include "base/value.hpp"

namespace fabricast {

/// A list of tables as CSV, with a column for each key. A list in a cell is joined by spaces, and
/// nested tables are left out. Text that a spreadsheet would run as a formula gets an apostrophe.
std::string to_csv(const Value& rows);

}  // namespace fabricast
