#include "topologies/graph/fabric.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "base/error.hpp"
#include "topologies/graph/paths.hpp"
#include "topologies/graph/wiring.hpp"
#include "topologies/spec/calibrated.hpp"

namespace fabricast {

/// A server's resources are its links' directions, then each socket's memory and root complex,
/// then its share of an oversubscribed network core in each direction.
struct Fabric::State {
  FabricSpec spec;
  Parameters parameters;
  Wiring wiring;
  Paths paths;
  std::vector<Resource> resources;
  std::vector<Medium> media;
  /// By socket.
  std::vector<double> forwarding_weights;

  State(FabricSpec fabric, Parameters figures)
      : spec(std::move(fabric)),
        parameters(std::move(figures)),
        wiring(wire(spec, parameters)),
        paths(wiring) {
    for (const CpuSpec& cpu : spec.cpus) {
      forwarding_weights.push_back(1 / parameters.get("root_peer_efficiency", cpu.part.family));
    }
    for (int server = 0; server < spec.cluster.nodes; ++server) {
      add_resources(server);
    }
    check_routes();
  }

  void add_resources(int server) {
    const std::string prefix = spec.cluster.nodes > 1 ? fmt::format("node{}/", server) : "";
    const auto add = [&](const std::string& name, Rate capacity, Medium medium) {
      resources.push_back({prefix + name, capacity});
      if (server == 0) {
        media.push_back(medium);
      }
    };
    const auto name = [&](int node) {
      return node < spec.gpu_count ? fmt::format("gpu{}", server * spec.gpu_count + node)
                                   : wiring.nodes[node].name;
    };
    for (const Link& link : wiring.links) {
      add(name(link.a) + "->" + name(link.b), link.bandwidth, link.medium);
      add(name(link.b) + "->" + name(link.a), link.bandwidth, link.medium);
    }
    for (const CpuSpec& cpu : spec.cpus) {
      add(cpu.name + " memory",
          cpu.part.memory_bandwidth * parameters.get("host_memory_share", cpu.part.family),
          Medium::host_memory);
      add(cpu.name + " root complex",
          pcie_payload_rate(cpu.part.pcie_generation, cpu.part.lanes) *
              parameters.get("root_complex_share"),
          Medium::root_complex);
    }
    if (oversubscribed()) {
      const Rate share =
          spec.cluster.nic_bandwidth * spec.cluster.nics / spec.cluster.oversubscription;
      add("network->core", share, Medium::network);
      add("core->network", share, Medium::network);
    }
  }

  [[nodiscard]] bool oversubscribed() const {
    return !wiring.nics.empty() && spec.cluster.oversubscription > 1;
  }
  [[nodiscard]] int per_server() const { return static_cast<int>(media.size()); }
  [[nodiscard]] ResourceId memory_of(int socket) const {
    return 2 * (static_cast<int>(wiring.links.size()) + socket);
  }
  [[nodiscard]] int local(int gpu) const { return gpu % spec.gpu_count; }
  [[nodiscard]] int server(int gpu) const { return gpu / spec.gpu_count; }

  [[nodiscard]] bool share_nvswitch(int src, int dst) const {
    const int domain = spec.cluster.nvlink_nodes;
    return wiring.nvswitch >= 0 && server(src) / domain == server(dst) / domain;
  }

  [[nodiscard]] bool has_route(int src, int dst) const {
    if (paths.over_nvlink(src, dst) || paths.through_root(src, dst)) {
      return true;
    }
    const auto hops = paths.over_pcie(src, dst);
    return hops && (spec.pcie.p2p || hops->size() == 1);
  }

  void check_routes() const {
    // Reaching one another is transitive unless some GPU has links beyond its port.
    const bool transitive = spec.nvlink.edges.empty() &&
                            std::ranges::none_of(spec.links, [&](const CrossLinkSpec& link) {
                              return link.a.starts_with("gpu") || link.b.starts_with("gpu");
                            });
    for (int src = 0; src < (transitive ? 1 : spec.gpu_count); ++src) {
      for (int dst = src + 1; dst < spec.gpu_count; ++dst) {
        if (!has_route(src, dst)) {
          throw InputError(
              spec.id,
              fmt::format("gpu{} has no route to gpu{}; {}", src, dst,
                          paths.over_pcie(src, dst)
                              ? "without peer access they need a [[cpu]] above them, so add one "
                                "or set pcie.p2p = true"
                              : "give their switches a common parent, or join them by a [[link]]"));
        }
      }
    }
    if (wiring.nics.empty() && !share_nvswitch(0, (spec.cluster.nodes - 1) * spec.gpu_count) &&
        spec.cluster.nodes > 1) {
      throw InputError(spec.id, "the servers have no route to each other; set cluster.nics");
    }
  }

  [[nodiscard]] PathClass classify(int src, int dst, const Hops& hops) const {
    const auto passes_cpu = [&](ResourceId hop) {
      return wiring.nodes[paths.head(hop)].kind == NodeKind::cpu;
    };
    if (std::ranges::any_of(hops, passes_cpu)) {
      const bool near = wiring.nodes[src].numa_node == wiring.nodes[dst].numa_node;
      return near ? PathClass::phb : PathClass::sys;
    }
    return hops.size() == 1 ? PathClass::nvl : hops.size() == 2 ? PathClass::pix : PathClass::pxb;
  }

  /// Appends `hops` of a server, with the delay of each node that they reach.
  void extend(Route& route, int in_server, const Hops& hops) const {
    for (const ResourceId hop : hops) {
      extend(route, in_server, hop);
    }
  }

  void extend(Route& route, int in_server, ResourceId hop) const {
    const Node& reached = wiring.nodes[paths.head(hop)];
    route.usage.reserve(usual_route_length);
    route.usage.push_back({in_server * per_server() + hop});
    route.latency += wiring.links[hop / 2].latency + reached.delay;
    route.through_cpu = route.through_cpu || reached.kind == NodeKind::cpu;
  }

  /// Appends the way between two devices of a server, on which CPUs forward the bytes. Returns its
  /// class.
  PathClass extend_as_peer(Route& route, int in_server, int src, int dst) const {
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
    }
    for (const ResourceId hop : *hops) {
      extend(route, in_server, hop);
      const Link& link = wiring.links[hop / 2];
      if (link.medium != Medium::pcie || wiring.nodes[link.b].kind != NodeKind::cpu) {
        continue;
      }
      const int socket = wiring.nodes[link.b].index;
      route.usage.back().weight = forwarding_weights[socket];
      if (hop == link.forward) {
        route.usage.push_back({in_server * per_server() + memory_of(socket) + 1});
      }
    }
    return path;
  }

  void extend_to_memory(Route& route, int in_server, int src, int cpu) const {
    extend(route, in_server, paths.through_root(src, cpu).value());
    route.usage.push_back({in_server * per_server() + memory_of(wiring.nodes[cpu].index)});
    route.transport = Transport::host;
  }

  void extend_from_memory(Route& route, int in_server, int cpu, int dst) const {
    route.usage.push_back({in_server * per_server() + memory_of(wiring.nodes[cpu].index)});
    route.latency += wiring.nodes[cpu].delay;
    route.transport = Transport::host;
    route.through_cpu = true;
    extend(route, in_server, paths.through_root(cpu, dst).value());
  }

  /// Appends the way between a GPU and an adapter, in either direction.
  void extend_beside_nic(Route& route, int in_server, int src, int dst) const {
    const int cpu = wiring.nodes[src].cpu;
    if (spec.cluster.gpudirect || !paths.through_root(src, dst)) {
      extend_as_peer(route, in_server, src, dst);
      return;
    }
    extend_to_memory(route, in_server, src, cpu);
    extend_from_memory(route, in_server, cpu, dst);
  }

  [[nodiscard]] int nic_of(int gpu) const {
    return wiring.nics[local(gpu) * wiring.nics.size() / spec.gpu_count];
  }

  [[nodiscard]] Route network_route(int src, int dst) const {
    // An adapter's link to the network follows its link to its parent.
    const auto wire_of = [&](int gpu) { return wiring.links[wiring.uplinks[nic_of(gpu)] + 1]; };
    Route route{.path = PathClass::net};
    extend_beside_nic(route, server(src), local(src), nic_of(src));
    extend(route, server(src), wire_of(src).forward);
    if (oversubscribed()) {
      route.usage.push_back({(server(src) + 1) * per_server() - 2});
      route.usage.push_back({(server(dst) + 1) * per_server() - 1});
    }
    extend(route, server(dst), wire_of(dst).backward);
    extend_beside_nic(route, server(dst), nic_of(dst), local(dst));
    return route;
  }

  [[nodiscard]] Hops to_switch(int src, int dst) const {
    const bool nvlink = src == wiring.nvswitch || dst == wiring.nvswitch;
    return (nvlink ? paths.over_nvlink(src, dst) : paths.over_pcie(src, dst)).value();
  }

  [[nodiscard]] Route with_bandwidth(Route route) const {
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
};

Fabric::Fabric(const FabricSpec& spec) : Fabric(spec, catalog_under(spec.calibration)) {}

Fabric::Fabric(FabricSpec spec, Parameters parameters)
    : state_(std::make_shared<const State>(std::move(spec), std::move(parameters))) {}

const FabricSpec& Fabric::spec() const { return state_->spec; }
const Parameters& Fabric::parameters() const { return state_->parameters; }
int Fabric::gpu_count() const { return spec().gpu_count * spec().cluster.nodes; }
int Fabric::server_of(int gpu) const { return state_->server(gpu); }
const Node& Fabric::gpu_node(int gpu) const { return nodes()[state_->local(gpu)]; }
const std::vector<Node>& Fabric::nodes() const { return state_->wiring.nodes; }
const std::vector<Link>& Fabric::links() const { return state_->wiring.links; }
const std::vector<Resource>& Fabric::resources() const { return state_->resources; }
int Fabric::nearest_nic(int gpu) const { return nodes()[state_->nic_of(gpu)].index; }

void Fabric::check_gpus(const GpuList& gpus, const std::string& place) const {
  for (const int gpu : gpus) {
    if (gpu < 0 || gpu >= gpu_count()) {
      throw InputError(place, fmt::format("{} has no GPU {}; use GPUs 0 to {}", spec().id, gpu,
                                          gpu_count() - 1));
    }
  }
}

Medium Fabric::medium(ResourceId resource) const {
  return state_->media[resource % state_->per_server()];
}

const Link* Fabric::link_of(ResourceId resource) const {
  const auto link = static_cast<std::size_t>(resource % state_->per_server() / 2);
  return link < links().size() ? &links()[link] : nullptr;
}

ResourceId Fabric::first_memory_beside(ResourceId resource) const {
  return resource - resource % state_->per_server() + state_->memory_of(0);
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
    route = state.network_route(src, dst);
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
