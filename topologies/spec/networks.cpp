#include <array>

#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

Duration usual_latency(Network network) {
  // In the order of Network. InfiniBand's and RoCE's lie in their published ranges of 1 to 5 and 2
  // to 10 us. The others are read off small collectives in public nccl-tests logs.
  constexpr std::array<double, 5> latencies{2, 4, 20, 2, 30};
  return microseconds(latencies.at(static_cast<std::size_t>(network)));
}

Rate usual_nic_bandwidth(Network network) {
  // As on the measured clusters of these two.
  const bool slower = network == Network::slingshot || network == Network::tcpx;
  return ClusterSpec().nic_bandwidth / (slower ? 2 : 1);
}

}  // namespace fabricast
