#include "scenarios/workloads/kernels/power.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {

PowerModel::PowerModel(const GpuPart& gpu, const Parameters& parameters)
    : rating_(gpu.power),
      limit_(gpu.power_limit > Power() ? std::min(gpu.power_limit, gpu.power) : gpu.power) {
  // Without a limit they move no time, so a fit need not take their slopes.
  const auto get = [&](std::string_view name) {
    return limit_ != rating_ ? parameters.get(name) : parameters.estimate(name).value;
  };
  idle_ = rating_ * get("idle_power");
  waiting_ = rating_ * get("waiting_power");
  reading_ = rating_ * get("memory_power");
  exponent_ = get("throttle_exponent");
}

double PowerModel::throttled(Power demand) const {
  // The clock falls once the demand above idle passes the supply above idle. The 6-norm rounds that
  // corner, since steps differ.
  const auto shortage = [&](Power supply) {
    const double excess = (demand - idle_) / std::max(supply - idle_, rating_ * 0.01);
    return std::pow(1 + std::pow(excess, 6), 1.0 / 6);
  };
  return std::pow(shortage(limit_) / shortage(rating_), exponent_);
}

}  // namespace fabricast
