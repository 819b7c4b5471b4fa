#pragma once

#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// The catalog's parameters, except where a calibration has its own.
inline Parameters catalog_under(const Calibration& calibration) {
  Parameters parameters = Parameters::catalog();
  parameters.set(calibration.parameters);
  return parameters;
}

}  // namespace fabricast
