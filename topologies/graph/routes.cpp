// The ways that bytes take through a Fabric.
#include <algorithm>
#include <limits>
#include <stdexcept>

#include "topologies/graph/fabric_state.hpp"

namespace fabricast {

PathClass Fabric::State::classify(int src, int dst, const Hops& hops) const {
  const auto passes_cpu = [&](ResourceId hop) {
    return wiring.nodes[paths.head(hop)].kind == NodeKind::cpu;
  };
  if (std::ranges::any_of(hops, passes_cpu)) {
    const bool near = wiring.nodes[src].numa_node == wiring.nodes[dst].numa_node;
    return near ? PathClass::phb : PathClass::sys;
  }
  return hops.size() == 1 ? PathClass::nvl : hops.size() == 2 ? PathClass::pix : PathClass::pxb;
}

Hops Fabric::State::within_chips(Hops hops) const {
  const auto chip_after = [&](ResourceId hop) -> std::string_view {
    const Node& node = wiring.nodes[paths.head(hop)];
    if (node.kind != NodeKind::pcie_switch) {
      return {};
    }
    const std::string& other = spec.switches[node.index].same_chip_as;
    return other.empty() ? node.name : other;
  };
  for (auto entry = hops.begin(); entry != hops.end(); ++entry) {
    const std::string_view chip = chip_after(*entry);
    const auto again = std::ranges::find(entry + 1, hops.end(), chip, chip_after);
    if (!chip.empty() && again != hops.end()) {
      hops.erase(entry + 1, again + 1);
    }
  }
  return hops;
}

void Fabric::State::extend(Route& route, int in_server, const Hops& hops) const {
  for (const ResourceId hop : hops) {
    extend(route, in_server, hop);
  }
}

void Fabric::State::extend(Route& route, int in_server, ResourceId hop) const {
  const Node& reached = wiring.nodes[paths.head(hop)];
  route.usage.reserve(usual_route_length);
  route.usage.push_back({in_server * per_server() + hop});
  route.latency += wiring.links[hop / 2].latency + reached.delay;
  route.through_cpu = route.through_cpu || reached.kind == NodeKind::cpu;
}

PathClass Fabric::State::extend_as_peer(Route& route, int in_server, int src, int dst) const {
  std::optional<Hops> hops = paths.over_pcie(src, dst);
  if (!hops) {
    throw std::logic_error("a checked fabric lacks a route");
  }
  const PathClass path = classify(src, dst, *hops);
  if (const auto redirected =
          spec.pcie.acs && hops->size() > 1 ? paths.through_root(src, dst) : std::nullopt) {
    hops = redirected;
  } else if (path < PathClass::phb && paths.may_have_parallel_ways()) {
    const std::size_t before = route.usage.size();
    extend(route, in_server, *hops);
    route.usage.resize(before);
    for (const auto& [hop, share] : paths.spread(src, dst)) {
      route.usage.push_back({in_server * per_server() + hop, share});
    }
    return path;
  } else {
    hops = within_chips(std::move(*hops));
  }
  for (const ResourceId hop : *hops) {
    extend(route, in_server, hop);
    const Link& link = wiring.links[hop / 2];
    if (link.medium == Medium::pcie && wiring.nodes[link.b].kind == NodeKind::cpu) {
      route.usage.back().weight = forwarding_weights[wiring.nodes[link.b].index];
    }
  }
  return path;
}

void Fabric::State::extend_to_memory(Route& route, int in_server, int src, int cpu) const {
  extend(route, in_server, paths.through_root(src, cpu).value());
  route.usage.push_back({in_server * per_server() + memory_of(wiring.nodes[cpu].index)});
  route.transport = Transport::host;
}

void Fabric::State::extend_from_memory(Route& route, int in_server, int cpu, int dst) const {
  route.usage.push_back({in_server * per_server() + memory_of(wiring.nodes[cpu].index)});
  route.latency += wiring.nodes[cpu].delay;
  route.transport = Transport::host;
  route.through_cpu = true;
  extend(route, in_server, paths.through_root(cpu, dst).value());
}

Hops Fabric::State::to_switch(int src, int dst) const {
  const bool nvlink = src == wiring.nvswitch || dst == wiring.nvswitch;
  return (nvlink ? paths.over_nvlink(src, dst) : paths.over_pcie(src, dst)).value();
}

Route Fabric::State::with_bandwidth(Route route) const {
  route.bandwidth = Rate(std::numeric_limits<double>::max());
  for (const Usage& use : route.usage) {
    double weight = 0;
    for (const Usage& other : route.usage) {
      weight += other.resource == use.resource ? other.weight : 0;
    }
    route.bandwidth = std::min(route.bandwidth, resources[use.resource].capacity / weight);
  }
  return route;
}

PathClass Fabric::path_class(int src, int dst) const {
  if (state_->share_nvswitch(src, dst)) {
    return PathClass::nvl;
  }
  if (server_of(src) != server_of(dst)) {
    return PathClass::net;
  }
  const int from = state_->local(src);
  const int to = state_->local(dst);
  if (from == to) {
    return PathClass::nvl;
  }
  if (const auto hops = state_->paths.over_nvlink(from, to)) {
    return hops->size() == 1 ? PathClass::nvl : PathClass::nvb;
  }
  return state_->classify(from, to, state_->paths.over_pcie(from, to).value());
}

bool Fabric::peer_access(int src, int dst) const {
  if (spec().pcie.p2p) {
    return true;
  }
  const PathClass path = path_class(src, dst);
  return path <= PathClass::nvb || path == PathClass::net;
}

Route Fabric::route(int src, int dst) const {
  return peer_access(src, dst) ? peer_route(src, dst) : host_route(src, dst).value();
}

Route Fabric::peer_route(int src, int dst) const {
  const State& state = *state_;
  const int from = state.local(src);
  const int to = state.local(dst);
  Route route;
  if (state.share_nvswitch(src, dst)) {
    state.extend(route, server_of(src), state.to_switch(from, state.wiring.nvswitch));
    state.extend(route, server_of(dst), state.to_switch(state.wiring.nvswitch, to));
  } else if (server_of(src) != server_of(dst)) {
    const auto end_at = [&](int gpu) {
      return NetworkEnd{gpu, nearest_nic(gpu), spec().cluster.gpudirect};
    };
    return network_route(end_at(src), end_at(dst));
  } else if (const auto hops = state.paths.over_nvlink(from, to)) {
    route.path = path_class(src, dst);
    state.extend(route, server_of(src), *hops);
  } else {
    const PathClass path = state.extend_as_peer(route, server_of(src), from, to);
    route.path = src == dst ? PathClass::nvl : path;
  }
  return state.with_bandwidth(std::move(route));
}

std::optional<Route> Fabric::host_route(int src, int dst) const {
  const State& state = *state_;
  if (server_of(src) != server_of(dst) ||
      !state.paths.through_root(state.local(src), state.local(dst))) {
    return std::nullopt;
  }
  Route route{.path = path_class(src, dst)};
  state.extend_to_memory(route, server_of(src), state.local(src), gpu_node(dst).cpu);
  state.extend_from_memory(route, server_of(src), gpu_node(dst).cpu, state.local(dst));
  const double efficiency = parameters().get("staged_copy_efficiency");
  for (Usage& use : route.usage) {
    use.weight /= medium(use.resource) == Medium::pcie ? efficiency : 1;
  }
  return state.with_bandwidth(std::move(route));
}

Route Fabric::route_to_host(int gpu, int socket) const {
  Route route{.path = PathClass::phb};
  state_->extend_to_memory(route, server_of(gpu), state_->local(gpu), state_->wiring.cpus[socket]);
  return state_->with_bandwidth(std::move(route));
}

Route Fabric::route_from_host(int socket, int gpu) const {
  Route route{.path = PathClass::phb};
  state_->extend_from_memory(route, server_of(gpu), state_->wiring.cpus[socket],
                             state_->local(gpu));
  return state_->with_bandwidth(std::move(route));
}

Route Fabric::route_to_switch(int gpu, int node) const {
  Route route{.path = node == state_->wiring.nvswitch ? PathClass::nvl : PathClass::pix};
  state_->extend(route, server_of(gpu), state_->to_switch(state_->local(gpu), node));
  return state_->with_bandwidth(std::move(route));
}

Route Fabric::route_from_switch(int node, int gpu) const {
  Route route{.path = node == state_->wiring.nvswitch ? PathClass::nvl : PathClass::pix};
  state_->extend(route, server_of(gpu), state_->to_switch(node, state_->local(gpu)));
  return state_->with_bandwidth(std::move(route));
}

}  // namespace fabricast
