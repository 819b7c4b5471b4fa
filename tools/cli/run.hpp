#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace fabricast {

/// Runs `fabricast ARGUMENTS...` and returns the exit status.
int run_command_line(const std::vector<std::string>& arguments, std::ostream& out,
                     std::ostream& err);

}  // namespace fabricast
