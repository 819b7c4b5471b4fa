// The ways that bytes take through NICs.
#include "topologies/graph/fabric_state.hpp"

namespace fabricast {

void Fabric::State::extend_beside_nic(Route& route, NetworkEnd end, int src, int dst) const {
  if (end.gpudirect || !paths.through_root(src, dst)) {
    extend_as_peer(route, server(end.gpu), src, dst);
    return;
  }
  const int cpu = wiring.nodes[local(end.gpu)].cpu;
  extend_to_memory(route, server(end.gpu), src, cpu);
  extend_from_memory(route, server(end.gpu), cpu, dst);
}

// A NIC's link to the network follows its link to its parent.

void Fabric::State::extend_to_network(Route& route, NetworkEnd from) const {
  const int nic = wiring.nics[from.nic];
  extend_beside_nic(route, from, local(from.gpu), nic);
  extend(route, server(from.gpu), wiring.links[wiring.uplinks[nic] + 1].forward);
}

void Fabric::State::extend_from_network(Route& route, NetworkEnd to) const {
  const int nic = wiring.nics[to.nic];
  extend(route, server(to.gpu), wiring.links[wiring.uplinks[nic] + 1].backward);
  extend_beside_nic(route, to, nic, local(to.gpu));
}

int Fabric::nic_count() const { return static_cast<int>(state_->wiring.nics.size()); }

int Fabric::nearest_nic(int gpu) const {
  return state_->local(gpu) * nic_count() / spec().gpu_count;
}

PathClass Fabric::path_to_nic(int gpu, int nic) const {
  const int from = state_->local(gpu);
  const int to = state_->wiring.nics[nic];
  const std::optional<Hops> hops = state_->paths.over_pcie(from, to);
  return hops ? state_->classify(from, to, *hops) : PathClass::net;
}

Route Fabric::route_to_network(NetworkEnd from) const {
  Route route{.path = PathClass::net};
  state_->extend_to_network(route, from);
  return state_->with_bandwidth(std::move(route));
}

Route Fabric::route_from_network(NetworkEnd to) const {
  Route route{.path = PathClass::net};
  state_->extend_from_network(route, to);
  return state_->with_bandwidth(std::move(route));
}

Route Fabric::network_route(NetworkEnd from, NetworkEnd to) const {
  const State& state = *state_;
  Route route{.path = PathClass::net};
  state.extend_to_network(route, from);
  const auto leaf_of = [&](NetworkEnd end) {
    return server_of(end.gpu) - server_of(end.gpu) % spec().cluster.leaf_nodes;
  };
  if (state.oversubscribed() && leaf_of(from) != leaf_of(to)) {
    route.usage.push_back({(leaf_of(from) + 1) * state.per_server() - 2});
    route.usage.push_back({(leaf_of(to) + 1) * state.per_server() - 1});
  }
  state.extend_from_network(route, to);
  return state.with_bandwidth(std::move(route));
}

}  // namespace fabricast
