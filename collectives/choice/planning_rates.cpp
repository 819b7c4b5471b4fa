#include "collectives/choice/planning_rates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fabricast {
namespace {

/// Intel's root complex cuts a GPU's writes into 64-byte packets.
constexpr double intel_repacking = 1.2;
/// NCCL is told no width for a link between switches, and takes it for boundless.
constexpr Rate declared_link_rate = gb_per_s(5000);

Rate planned_rate(const Fabric& fabric, const Link& link) {
  const Node& a = fabric.nodes()[link.a];
  const Node& b = fabric.nodes()[link.b];
  switch (link.medium) {
    case Medium::pcie:
      return a.kind == NodeKind::pcie_switch && b.kind == a.kind && a.parent != link.b
                 ? declared_link_rate
                 : gb_per_s(std::ldexp(1.5, link.generation)) * (link.lanes * link.count / 16.0);
    case Medium::nvlink:
      return planned_nvlink_rate(fabric.spec().gpu) * link.count;
    case Medium::network:
      return fabric.spec().cluster.nic_bandwidth * fabric.spec().cluster.nics / fabric.nic_count();
    default:
      return link.bandwidth;
  }
}

Rate planned_numa_rate(const CpuPart& cpu, Version version) {
  if (cpu.vendor == CpuVendor::amd && version < Version{2, 19}) {
    return declared_link_rate;
  }
  if (cpu.vendor == CpuVendor::intel && version < Version{2, 26}) {
    return std::min(cpu.nccl_socket_bandwidth, gb_per_s(10));
  }
  return version < Version{2, 31}
             ? cpu.nccl_socket_bandwidth
             : std::max(cpu.nccl_socket_bandwidth, cpu.newer_nccl_socket_bandwidth);
}

/// `route` goes between two devices of the known fabric. If it stages in host memory, it is at
/// least PHB, whatever `path` the devices have.
PlannedHop hop_along(const Group& group, const Route& route, PathClass path, const Node& from,
                     const Node& to) {
  const Fabric& fabric = group.known_fabric();
  PlannedHop hop{route.transport == Transport::host ? std::max(path, PathClass::phb) : path};
  const bool repacked = hop.path == PathClass::phb && from.kind == NodeKind::gpu &&
                        group.has_cpu_of(CpuVendor::intel);
  for (const Usage& use : route.usage) {
    const Link* link = fabric.link_of(use.resource);
    // A plan knows how bytes divide over parallel ways, but none of their overheads.
    const double share = std::min(use.weight, 1.0);
    if (group.wires_only()) {
      hop.uses.push_back({use.resource, fabric.resources()[use.resource].capacity, share});
    } else if (link != nullptr && link->medium != Medium::socket) {
      hop.uses.push_back({use.resource, planned_rate(fabric, *link),
                          repacked && link->medium == Medium::pcie ? intel_repacking : share});
    }
  }
  if (!group.wires_only() && from.numa_node != to.numa_node && route.through_cpu) {
    constexpr int most_numa_nodes = 4096;
    hop.uses.insert(hop.uses.begin() + 1,
                    {-1 - (from.numa_node * most_numa_nodes + to.numa_node),
                     planned_numa_rate(fabric.spec().cpus.front().part, group.version())});
  }
  return hop;
}

const Node& nic_node(const Fabric& fabric, int nic) {
  return *std::ranges::find_if(fabric.nodes(), [&](const Node& node) {
    return node.kind == NodeKind::nic && node.index == nic;
  });
}

}  // namespace

Rate PlannedHop::rate() const {
  Rate slowest(std::numeric_limits<double>::infinity());
  for (const PlannedUse& use : uses) {
    slowest = std::min(slowest, use.capacity / std::min(use.weight, 1.0));
  }
  return slowest;
}

PlannedHop planned_hop(const Group& group, int src_rank, int dst_rank) {
  const Fabric& fabric = group.known_fabric();
  const int src = group.gpus()[src_rank];
  const int dst = group.gpus()[dst_rank];
  const Route route = group.transport(src_rank, dst_rank) == Transport::host
                          ? fabric.host_route(src, dst).value()
                          : fabric.peer_route(src, dst);
  return hop_along(group, route, route.path, fabric.gpu_node(src), fabric.gpu_node(dst));
}

PlannedHop planned_exit(const Group& group, int rank, int nic) {
  const Fabric& fabric = group.known_fabric();
  if (const int sender = group.sender_to(rank, nic); sender != rank) {
    PlannedHop hop = planned_hop(group, rank, sender);
    std::ranges::copy(planned_exit(group, sender, nic).uses, std::back_inserter(hop.uses));
    hop.path = PathClass::pxn;
    return hop;
  }
  return hop_along(group, fabric.route_to_network(group.network_end(rank, nic)),
                   group.path_to_nic(rank, nic), fabric.gpu_node(group.gpus()[rank]),
                   nic_node(fabric, nic));
}

PlannedHop planned_entry(const Group& group, int rank, int nic) {
  const Fabric& fabric = group.known_fabric();
  return hop_along(group, fabric.route_from_network(group.network_end(rank, nic)),
                   group.path_to_nic(rank, nic), nic_node(fabric, nic),
                   fabric.gpu_node(group.gpus()[rank]));
}

std::vector<Rate> candidate_rates(const GpuPart& gpu, bool across_network) {
  // Before Hopper, Hopper, Blackwell.
  static const std::vector<std::vector<double>> inside{
      {40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3},
      {60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3},
      {90, 80, 70, 60, 50, 45, 40, 30, 24, 20, 19, 18}};
  static const std::vector<std::vector<double>> across{
      {48, 30, 28, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12},
      {48, 45, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12},
      {96, 86, 80, 48, 45.1, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12}};
  const std::size_t generation = gpu.compute_capability >= 100  ? 2
                                 : gpu.compute_capability >= 90 ? 1
                                                                : 0;
  const std::vector<double>& figures = (across_network ? across : inside)[generation];
  std::vector<Rate> rates(figures.size());
  std::ranges::transform(figures, rates.begin(), gb_per_s);
  return rates;
}

Rate planned_nvlink_rate(const GpuPart& gpu) {
  const int capability = gpu.compute_capability;
  if (gpu.vendor == GpuVendor::amd) {
    return gb_per_s(48);
  }
  if (capability >= 90) {
    return gb_per_s(capability >= 100 ? 40.1 : 20.6);
  }
  return gb_per_s(capability == 86 ? 12 : capability >= 70 ? 20 : 18);
}

}  // namespace fabricast
