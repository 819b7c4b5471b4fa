#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "calibrate/fit/fitter.hpp"
#include "calibrate/measurements/scores.hpp"

namespace fabricast {

struct CatalogFitRequest {
  std::vector<std::string> folders;
  /// The parameter groups to fit; empty for all that the folder has tables for. The others stay
  /// as the catalog has them.
  std::vector<std::string> groups;
  /// Machines that are scored but move no parameter, such as those whose wiring is a guess.
  std::vector<std::string> score_only;
  /// Starts from the catalog's fitted values instead of the definitions'. The priors are the same.
  bool warm = false;
  /// For the first rounds; empty for each table's own limit.
  std::optional<int> rows_per_machine;
  FitOptions options;
};

struct CatalogFit {
  std::vector<std::string> groups;
  /// Those that some row depends on.
  std::vector<FittedParameter> parameters;
  std::vector<ScoredTable> fitted;
  /// The same tables, with each machine's rows from a refit without its server.
  std::vector<ScoredTable> left_out;
  Warnings warnings;
};

/// Fits the collectives to their own tables, and then the other groups to all of theirs, so that
/// serving runs move a kernel's parameters just as far as its direct measurements leave them free.
CatalogFit fit_catalog(const CatalogFitRequest& request);

/// The text of a group's fitted.toml.
std::string fitted_file(const CatalogFit& fit, const std::string& group);

}  // namespace fabricast
