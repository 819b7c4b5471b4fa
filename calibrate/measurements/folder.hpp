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
  std::string folder;
  /// Which tables and machines to read; empty for all. Each name must match something.
  std::vector<std::string> tables;
  std::vector<std::string> machines;
  /// Its overrides and calibrations apply to every fabric.
  FabricSource common;
};

/// The names of the tables that `folder` holds. Throws an InputError if there are none.
std::vector<std::string> tables_in(const std::string& folder);
std::vector<Table> read_measurements(const MeasurementSource& source);

}  // namespace fabricast
