#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "topologies/graph/wiring.hpp"

namespace fabricast {

/// Link directions in the order crossed, as the resources of server 0.
using Hops = std::vector<ResourceId>;
/// Room for this many hops spares most routes a second allocation.
inline constexpr std::size_t usual_route_length = 8;

/// Finds ways through one server's wiring. Safe to share between threads.
class Paths {
 public:
  /// `wiring` must outlive this.
  explicit Paths(const Wiring& wiring);
  ~Paths();

  /// The node at which a hop arrives.
  [[nodiscard]] int head(ResourceId hop) const;

  /// Between two GPUs: direct, through the NVSwitch, or relayed by one other GPU.
  [[nodiscard]] std::optional<Hops> over_nvlink(int src, int dst) const;
  /// The shortest way over the other links, avoiding CPUs where it can and other GPUs always.
  [[nodiscard]] std::optional<Hops> over_pcie(int src, int dst) const;
  [[nodiscard]] bool may_have_parallel_ways() const;
  /// Each hop's share of the bytes when they divide, by bandwidth, over all the ways that are as
  /// short as over_pcie's. That way must exist, and pass no CPU.
  [[nodiscard]] std::vector<Usage> spread(int src, int dst) const;
  /// Up the tree to a CPU, across to the other's CPU, and down. Either end may be a CPU itself.
  [[nodiscard]] std::optional<Hops> through_root(int src, int dst) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
