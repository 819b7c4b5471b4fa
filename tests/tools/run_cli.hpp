#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"

namespace fabricast::testing {

struct CliResult {
  int status = 0;
  std::string out;
  std::string err;
};

CliResult run_cli(const std::vector<std::string>& arguments);
/// Adds `--format json`, and fails the test unless the command succeeds.
Value run_json(std::vector<std::string> arguments);

}  // namespace fabricast::testing
