#pragma once

#include <vector>

#include "collectives/choice/group.hpp"
#include "collectives/schedule/algorithms.hpp"

namespace fabricast {

/// Equally fast rings or chains that fit the planning rates together.
struct Packing {
  /// Across hosts, each takes a host's ranks in one run.
  std::vector<std::vector<int>> orders;
  /// For each order, as in Ring::nics.
  std::vector<std::vector<int>> nics;
  /// What the library believes each carries inside a host, and through a NIC.
  Rate rate;
  Rate nic_rate;
  /// The farthest hop that the search allowed between two GPUs of a host, and to a NIC.
  PathClass farthest = PathClass::nvl;
  PathClass farthest_nic = PathClass::pix;
  /// Whether all take the same order.
  bool identical = true;
  /// Whether one GPU of a host does all of a chain's work with the network.
  bool one_gpu_at_nic = false;
  /// False if none fitted, and the library fell back on the order of the PCIe tree.
  bool found = true;

  [[nodiscard]] Rate total() const { return rate * static_cast<double>(orders.size()); }
  /// The first `used` channels, dealt out over the orders.
  [[nodiscard]] std::vector<Ring> deal(int used) const;
};

/// A communicator's rings, and as many chains: the ways of its trees through each host.
struct RingSet : Packing {
  Packing chains;
  int channels = 0;
  /// Of each channel. With fewer, a message spreads over the channels sooner.
  int threads = 512;
};

/// Joins the plans that `plan_host` makes for each host, in which ranks are positions in that host.
/// The host with the fewest rings or chains sets the number of both, and each gets two channels.
RingSet plan_by_host(const Group& group,
                     RingSet (*plan_host)(const Group&, const std::vector<int>& host));

}  // namespace fabricast
