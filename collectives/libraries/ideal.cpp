// A library whose kernels cost nothing, to show what the wires allow.
#include <set>

#include "collectives/choice/ring_packer.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

/// The nearest kind of path that closes a ring, then the most that rings can carry together.
RingSet plan_host(const Group& group, const std::vector<int>& ranks) {
  const HostMap host(group, ranks);
  std::set<Rate, std::greater<>> rates;
  for (const Rate capacity : host.capacities) {
    rates.insert({capacity, capacity / 2});
  }
  Packing best;
  for (const PathClass farthest : host.gpu_paths()) {
    for (const Rate rate : rates) {
      for (const bool cross_nic : {false, true}) {
        const Packing packed =
            pack(host, {.like = {.rate = rate,
                                 .nic_rate = rate,
                                 .farthest = farthest,
                                 .farthest_nic = PathClass::sys,
                                 .identical = false},
                        .cross_nic = cross_nic,
                        .fewest = static_cast<std::size_t>(best.total() / rate + 1.01),
                        .most = cross_nic && host.nics.size() < 2 ? 0U : 16U});
        best = packed.orders.empty() ? best : packed;
      }
    }
    if (!best.orders.empty()) {
      return {best, best};
    }
  }
  return {unplanned(host), unplanned(host)};
}

Choice choose_fastest(const Group& group, const RingSet& /*rings*/, Operation operation,
                      Bytes /*size*/, Algorithm wanted) {
  constexpr int most_direct_ranks = 128;
  if (is_exchange(operation)) {
    return {{{Algorithm::direct}}, "Sends go straight to each peer."};
  }
  if (wanted != Algorithm::automatic) {
    return {{{wanted}}, "The settings ask for this algorithm."};
  }
  Choice choice{{}, "The ideal library takes the fastest schedule that the hardware can run."};
  for (const Algorithm algorithm :
       {Algorithm::ring, Algorithm::tree, Algorithm::direct, Algorithm::halving_doubling,
        Algorithm::hierarchical, Algorithm::nvls}) {
    if (implements(algorithm, operation) && obstacle_to(algorithm, group, operation).empty() &&
        ((algorithm != Algorithm::direct && algorithm != Algorithm::nvls) ||
         group.ranks() <= most_direct_ranks)) {
      choice.methods.push_back({algorithm});
    }
  }
  return choice;
}

}  // namespace

CollectiveLibrary ideal_library() {
  return {.p2p_limit = [](const Group&, std::size_t) { return PathClass::sys; },
          .plan = [](const Group& group) { return plan_by_host(group, plan_host); },
          .choose = choose_fastest,
          .wires_only = true};
}

}  // namespace fabricast
