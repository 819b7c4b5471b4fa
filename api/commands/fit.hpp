#pragma once

#include "api/command.hpp"
#include "calibrate/measurements/catalog_fit.hpp"

namespace fabricast {

struct FitRequest {
  CatalogFitRequest fit;
  bool with_rows = false;
  std::optional<std::string> output_folder;
};

struct FitResult : Result {
  explicit FitResult(FitRequest given);
  [[nodiscard]] Value fields() const override;
  [[nodiscard]] Value rows() const override;

  FitRequest request;
  CatalogFit fit;
};

}  // namespace fabricast
