#include "tests/tools/run_cli.hpp"

#include <sstream>

#include <doctest/doctest.h>

#include "base/json.hpp"
#include "tools/cli/run.hpp"

namespace fabricast::testing {

CliResult run_cli(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = run_command_line(arguments, out, err);
  return {status, out.str(), err.str()};
}

Value run_json(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--format", "json"});
  const CliResult result = run_cli(arguments);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  return parse_json(result.out, "output");
}

}  // namespace fabricast::testing
