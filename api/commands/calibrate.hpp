#pragma once

#include "api/command.hpp"
#include "calibrate/calibration/calibrate.hpp"

namespace fabricast {

struct CalibrateRequest {
  FabricSpec spec;
  Evidence evidence;
  std::string output;
  Workers workers;
};

struct CalibrateResult : Result {
  explicit CalibrateResult(CalibrateRequest given);
  [[nodiscard]] Value fields() const override;
  [[nodiscard]] Value rows() const override;

  CalibrateRequest request;
  CalibrationResult calibration;
};

}  // namespace fabricast
