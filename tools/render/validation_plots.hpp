#pragma once

#include <map>
#include <string>

#include "calibrate/measurements/scores.hpp"

namespace fabricast {

/// SVG files by name: for sweeps over sizes, measured and simulated curves for each machine and
/// a sheet of all machines; for other tables, predicted against measured.
std::map<std::string, std::string> validation_plots(const ScoredTable& table);

}  // namespace fabricast
