#pragma once

#include <string>
#include <vector>

#include "calibrate/measurements/scores.hpp"

namespace fabricast {

struct BaselineScore {
  std::string table;
  std::string group;
  double score = 0;
};

/// From what `validate --format json` or `--format csv` printed earlier.
std::vector<BaselineScore> read_baseline(const std::string& path);

/// A sentence for each group that scores worse than in `baseline`, or is missing from its table.
std::vector<std::string> regressions(const std::vector<ScoredTable>& tables,
                                     const std::vector<BaselineScore>& baseline);

}  // namespace fabricast
