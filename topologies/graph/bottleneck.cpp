#include "topologies/graph/bottleneck.hpp"

#include <array>

namespace fabricast {

std::string to_text(const Bottleneck& bottleneck) {
  // In the order of Bottleneck::Kind.
  static constexpr std::array words{
      "none",    "launch",        "latency",    "->",
      " memory", " root complex", " channels",  " host-staging channels",
      "compute", "gpu compute",   "gpu memory", "engine overhead"};
  return bottleneck.device.name + words.at(static_cast<std::size_t>(bottleneck.kind)) +
         bottleneck.towards.name;
}

}  // namespace fabricast
