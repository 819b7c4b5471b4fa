#pragma once

#include <string>
#include <vector>

#include "base/quantity.hpp"

namespace fabricast::bench {

/// What a whole process took, from its start to its exit.
struct ProcessCost {
  Duration wall;
  /// User and system time.
  Duration cpu;
  Bytes peak_memory;
  std::string output;
};

/// Runs a program, named by its path, and throws unless it succeeds.
ProcessCost run_process(std::vector<std::string> command);
/// Writes an input for such a program into the benchmarks' build folder, and returns its path.
std::string scratch_file(const std::string& name, const std::string& content);

}  // namespace fabricast::bench
