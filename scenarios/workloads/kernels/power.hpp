#pragma once

#include "topologies/catalog/parameters.hpp"
#include "topologies/catalog/parts.hpp"

namespace fabricast {

/// What a GPU draws, and how a power limit slows it. Its regulator averages over many kernels, so
/// both follow from the mix of a whole step.
class PowerModel {
 public:
  PowerModel(const GpuPart& gpu, const Parameters& parameters);

  /// What a step would draw at the GPU's rating, given the shares of its time that large kernels
  /// take and that arithmetic takes within those. The rest waits, in collectives or for the CPU.
  [[nodiscard]] Power demand(double kernel_share, double arithmetic_share) const {
    return waiting_ + (reading_ - waiting_) * kernel_share +
           (rating_ - reading_) * arithmetic_share;
  }
  [[nodiscard]] Power draw(Power demand) const { return demand < limit_ ? demand : limit_; }
  [[nodiscard]] Power idle() const { return idle_; }
  /// How much longer its kernels take under the limit than at the rating.
  [[nodiscard]] double slowdown(Power demand) const {
    return limit_ == rating_ ? 1 : throttled(demand);
  }

 private:
  [[nodiscard]] double throttled(Power demand) const;

  Power rating_;
  Power limit_;
  Power idle_;
  Power waiting_;
  Power reading_;
  double exponent_ = 0;
};

}  // namespace fabricast
