#pragma once

#include <optional>
#include <string_view>

namespace fabricast {

/// What a number is worth under each convention; empty where it is not well formed under it.
struct NumberReadings {
  /// "1,234.5".
  std::optional<double> decimal_point;
  /// "1.234,5".
  std::optional<double> decimal_comma;
};

/// Blanks and apostrophes may also set off thousands.
NumberReadings read_both_ways(std::string_view text);

}  // namespace fabricast
