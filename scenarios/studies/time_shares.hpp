#pragma once

#include <array>
#include <string_view>

#include "scenarios/workloads/serving/predict.hpp"

namespace fabricast {

struct TimeSharePart {
  /// For people.
  std::string_view name;
  double TimeShares::* share;
};

/// The two parts that a fabric decides come last.
inline constexpr std::array<TimeSharePart, 6> time_share_parts{
    {{"matrix products", &TimeShares::gemm},
     {"attention", &TimeShares::attention},
     {"overhead", &TimeShares::overhead},
     {"idle", &TimeShares::bubbles},
     {"fabric latency", &TimeShares::collective_latency},
     {"fabric bandwidth", &TimeShares::collective_bandwidth}}};

}  // namespace fabricast
