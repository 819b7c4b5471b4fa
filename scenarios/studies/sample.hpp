#pragma once

#include <vector>

#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

/// A simulated value with its 80% interval.
struct Figure {
  double value = 0;
  Interval interval;
};

/// An uncertain quantity, `size` less `offset`. Only `size` has errors, which multiply it; a gain
/// is a ratio with an offset of one.
struct Sample {
  double size = 0;
  ErrorTerms terms;
  double offset = 0;

  [[nodiscard]] Figure figure() const;
};

// Errors that two samples share cancel in these, and do not average out in a mean.
Sample ratio_of(const Sample& a, const Sample& b);
Sample gain_of(const Sample& a, const Sample& b);
Sample difference_of(const Sample& a, const Sample& b);
/// Geometric, of one or more samples with the same offset.
Sample mean_of(const std::vector<Sample>& samples);

/// Of one or more samples. Each end of the interval is the least or greatest of theirs.
Figure least_of(const std::vector<Sample>& samples);
Figure greatest_of(const std::vector<Sample>& samples);

/// Three significant digits, or all of the whole part: 0.412, 38.5, 12,400.
std::string figure_text(double value);
/// Only three significant digits, which is all that an estimate deserves: 128,000.
std::string estimate_text(double value);

}  // namespace fabricast
