#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/engine.hpp"
#include "topologies/graph/bottleneck.hpp"
#include "topologies/spec/fabric_spec.hpp"

namespace fabricast {

/// A device of one server. GPU g is node g.
struct Node {
  NodeKind kind = NodeKind::gpu;
  std::string name;
  /// Its position among the spec's GPUs, CPUs or switches, or among the NICs.
  int index = 0;
  /// The node above it in the PCIe tree and the CPU node at the top; -1 where there is none.
  int parent = -1;
  int cpu = -1;
  /// Numbered through the server.
  int numa_node = 0;
  /// What passing through it adds.
  Duration delay;
};

/// What a link or resource is made of. `given` has the user's own bandwidth.
enum class Medium { pcie, nvlink, c2c, socket, network, given, host_memory, root_complex };

struct Link {
  /// Nodes. In the PCIe tree `a` is the child.
  int a = 0;
  int b = 0;
  Medium medium = Medium::pcie;
  /// Payload in one direction, over all `count` parallel links.
  Rate bandwidth;
  Duration latency;
  int count = 1;
  int generation = 0;
  int lanes = 0;
  /// The resources from a to b and back, in server 0.
  ResourceId forward = 0;
  ResourceId backward = 0;
};

/// NCCL's path classes, nearest first. PXN is the way to a NIC through an NVLink neighbour.
enum class PathClass { nvl, nvb, pix, pxb, pxn, phb, sys, net };
inline constexpr EnumNames<PathClass, 8> path_class_names{
    "path", {"NVL", "NVB", "PIX", "PXB", "PXN", "PHB", "SYS", "NET"}};

enum class Transport { p2p, host };
inline constexpr EnumNames<Transport, 2> transport_names{"transport", {"p2p", "host"}};

/// The way bytes take between two GPUs.
struct Route {
  PathClass path = PathClass::nvl;
  Transport transport = Transport::p2p;
  /// In the order crossed.
  std::vector<Usage> usage;
  Duration latency;
  /// For one flow alone.
  Rate bandwidth;
  /// Whether a CPU handles the bytes, forwarding them or holding them in memory.
  bool through_cpu = false;
};

/// One end of a way over the network.
struct NetworkEnd {
  int gpu = 0;
  /// A position among the NICs of the GPU's server.
  int nic = 0;
  /// Without GPUDirect RDMA the bytes stage in host memory.
  bool gpudirect = true;
};

/// A fabric as a graph. It holds one server's wiring; a cluster is copies of it, whose GPUs and
/// resources number on. Immutable, cheap to copy, and safe to share between threads.
class Fabric {
 public:
  /// With the catalog's parameters under the spec's calibration. Throws an InputError if two GPUs
  /// have no route.
  explicit Fabric(const FabricSpec& spec);
  /// With exactly these parameters.
  Fabric(FabricSpec spec, Parameters parameters);

  [[nodiscard]] const FabricSpec& spec() const;
  [[nodiscard]] const Parameters& parameters() const;

  /// Of the whole cluster.
  [[nodiscard]] int gpu_count() const;
  [[nodiscard]] int server_of(int gpu) const;
  /// The node of a GPU of any server.
  [[nodiscard]] const Node& gpu_node(int gpu) const;
  /// Throws an InputError at `place` unless the fabric has all these GPUs.
  void check_gpus(const GpuList& gpus, const std::string& place) const;

  [[nodiscard]] const std::vector<Node>& nodes() const;
  [[nodiscard]] const std::vector<Link>& links() const;

  /// Of the whole cluster. A link's are named "gpu0->sw0", in a cluster "node1/gpu8->sw0".
  [[nodiscard]] const std::vector<Resource>& resources() const;
  [[nodiscard]] Medium medium(ResourceId resource) const;
  /// Null for a resource that is no link, such as a socket's memory.
  [[nodiscard]] const Link* link_of(ResourceId resource) const;
  /// The resource, with the devices that it belongs to.
  [[nodiscard]] Bottleneck bottleneck_at(ResourceId resource) const;

  [[nodiscard]] PathClass path_class(int src, int dst) const;
  /// Whether the hardware and driver let `src` write into `dst`.
  [[nodiscard]] bool peer_access(int src, int dst) const;
  /// What a bare copy takes: peer_route with peer access, and otherwise host_route.
  [[nodiscard]] Route route(int src, int dst) const;
  /// Straight into the peer. Between servers each GPU uses its nearest adapter.
  [[nodiscard]] Route peer_route(int src, int dst) const;
  /// Up to the receiver's host memory and down again. Empty without a CPU above both GPUs.
  [[nodiscard]] std::optional<Route> host_route(int src, int dst) const;
  /// Between a GPU and the memory of a socket of its server, given by its position in the spec.
  [[nodiscard]] Route route_to_host(int gpu, int socket) const;
  [[nodiscard]] Route route_from_host(int socket, int gpu) const;
  /// Between a GPU and a switch node above it, for switches that reduce or multicast.
  [[nodiscard]] Route route_to_switch(int gpu, int node) const;
  [[nodiscard]] Route route_from_switch(int node, int gpu) const;

  /// Of one server.
  [[nodiscard]] int nic_count() const;
  /// The position of a GPU's own NIC among its server's.
  [[nodiscard]] int nearest_nic(int gpu) const;
  [[nodiscard]] PathClass path_to_nic(int gpu, int nic) const;
  /// Between a GPU and the network, the NIC's wire included.
  [[nodiscard]] Route route_to_network(NetworkEnd from) const;
  [[nodiscard]] Route route_from_network(NetworkEnd to) const;
  /// The two ends may be in one server.
  [[nodiscard]] Route network_route(NetworkEnd from, NetworkEnd to) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fabricast
