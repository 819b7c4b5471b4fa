#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calibrate/measurements/table.hpp"
#include "collectives/operation.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

struct TimedSize {
  /// Its position among the table's rows.
  std::size_t index = 0;
  std::string place;
  Bytes size;
  Duration time;
};

/// The rows of a collectives.csv that differ only in size.
struct Sweep {
  /// Empty if the table does not name it.
  std::string fabric;
  std::vector<std::string> overrides;
  Operation operation = Operation::all_reduce;
  /// Empty for all of the fabric's.
  GpuList gpus;
  std::string source;
  std::vector<TimedSize> rows;
};

/// In the order of their first rows. Leaves out rows of size zero, which nccl-tests prints for
/// messages too small to split.
std::vector<Sweep> read_sweeps(std::string_view text, const std::string& file, Warnings& warnings);

/// Its rows, simulated on what `build` makes of the parameters, with that fabric's [collectives].
Setup setup_of(const Sweep& sweep, Machine machine, std::function<Fabric(const Parameters&)> build);

}  // namespace fabricast
