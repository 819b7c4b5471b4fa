#pragma once

#include <iosfwd>

#include "api/command.hpp"

namespace fabricast {

/// It has no `run` and no result: the command line calls `serve`.
Command serve_command();

/// Prints the page's address, and answers until the process is ended.
void serve(const Arguments& arguments, std::ostream& out);

}  // namespace fabricast
