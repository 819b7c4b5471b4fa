#pragma once

#include <string>
#include <vector>

#include "calibrate/calibration/evidence.hpp"

namespace fabricast {

struct CalibratedParameter {
  std::string key;
  double before = 0;
  /// The same as `before` unless it is identified.
  double after = 0;
  /// Of the logarithm. It allows for the parameters that were held, which may be off too.
  double uncertainty = 0;
  bool identified = false;
};

/// Median absolute relative errors of simulated times, and of served throughputs.
struct CalibrationErrors {
  /// The kind of benchmark.
  std::string kind;
  int figures = 0;
  double before = 0;
  double after = 0;
};

struct CalibrationResult {
  /// The machine as measured: faults are in its wiring, and its parts' values in [calibration].
  FabricSpec spec;
  CalibrationErrors overall;
  std::vector<CalibrationErrors> kinds;
  /// Those that some figure depends on.
  std::vector<CalibratedParameter> parameters;
  std::vector<Fault> faults;
  Warnings warnings;
};

/// Fits the parts of `spec` to the evidence. The prior is the catalog, under any calibration that
/// `spec` has from other sources. Throws an InputError if no figure can be used.
CalibrationResult calibrate(const Evidence& evidence, const FabricSpec& spec,
                            const Workers& workers = {});

}  // namespace fabricast
