#pragma once

#include "topologies/graph/paths.hpp"
#include "topologies/graph/wiring.hpp"

namespace fabricast {

/// A server's resources are its links' directions, then each socket's memory,
/// then its share of an oversubscribed network core in each direction.
struct Fabric::State {
  FabricSpec spec;
  Parameters parameters;
  Wiring wiring;
  Paths paths;
  std::vector<Resource> resources;
  /// One for each resource of a server.
  std::vector<Medium> media;
  std::vector<Bottleneck> places;
  /// By socket.
  std::vector<double> forwarding_weights;

  State(FabricSpec fabric, Parameters figures);
  void add_resources(int server);
  /// A place of server 0, with the names that it has in another server.
  [[nodiscard]] Bottleneck in_server(Bottleneck place, int server) const;
  [[nodiscard]] bool oversubscribed() const {
    return !wiring.nics.empty() && spec.cluster.oversubscription > 1;
  }
  [[nodiscard]] int per_server() const { return static_cast<int>(media.size()); }
  [[nodiscard]] ResourceId memory_of(int socket) const {
    return 2 * static_cast<int>(wiring.links.size()) + socket;
  }
  [[nodiscard]] int local(int gpu) const { return gpu % spec.gpu_count; }
  [[nodiscard]] int server(int gpu) const { return gpu / spec.gpu_count; }

  [[nodiscard]] bool share_nvswitch(int src, int dst) const {
    const int domain = spec.cluster.nvlink_nodes;
    return wiring.nvswitch >= 0 && server(src) / domain == server(dst) / domain;
  }
  [[nodiscard]] bool has_route(int src, int dst) const;
  void check_routes() const;
  [[nodiscard]] PathClass classify(int src, int dst, const Hops& hops) const;
  /// `hops` less the detour between two parts of one switch chip.
  [[nodiscard]] Hops within_chips(Hops hops) const;
  /// Appends `hops` of a server, with the delay of each node that they reach.
  void extend(Route& route, int in_server, const Hops& hops) const;
  void extend(Route& route, int in_server, ResourceId hop) const;
  /// Appends the way between two devices of a server, on which CPUs forward the bytes. Returns its
  /// class.
  PathClass extend_as_peer(Route& route, int in_server, int src, int dst) const;
  void extend_to_memory(Route& route, int in_server, int src, int cpu) const;
  void extend_from_memory(Route& route, int in_server, int cpu, int dst) const;
  /// Appends the way between a GPU and a NIC, in either direction.
  void extend_beside_nic(Route& route, NetworkEnd end, int src, int dst) const;
  void extend_to_network(Route& route, NetworkEnd from) const;
  void extend_from_network(Route& route, NetworkEnd to) const;
  [[nodiscard]] Hops to_switch(int src, int dst) const;
  [[nodiscard]] Route with_bandwidth(Route route) const;
};

}  // namespace fabricast
