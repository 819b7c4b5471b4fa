// A library whose kernels cost nothing, to show what the wires allow.
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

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
  return {.p2p_limit = [](const Group&) { return PathClass::sys; },
          .plan = search_rings,
          .choose = choose_fastest,
          .wires_only = true};
}

}  // namespace fabricast
