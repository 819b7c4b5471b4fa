#pragma once

#include <string>
#include <vector>

#include "calibrate/measurements/table.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {

/// The parameter groups, in the order in which they are fitted.
std::vector<std::string> parameter_groups();
/// The tables that a folder can hold: all of them, or those that fit a parameter group.
std::vector<std::string> table_names(const std::string& group = "");

struct MeasurementSource {
  /// Tables of one name are joined, and a machine's name means the same in every folder.
  std::vector<std::string> folders;
  /// Which tables and machines to read; empty for all. Each name must match something.
  std::vector<std::string> tables;
  std::vector<std::string> machines;
  /// Its overrides and calibrations apply to every fabric.
  FabricSource common;
};

/// The names of the tables that the folders hold. Throws an InputError for a folder with none.
std::vector<std::string> tables_in(const std::vector<std::string>& folders);
std::vector<Table> read_measurements(const MeasurementSource& source);

}  // namespace fabricast
