#include "collectives/choice/planning_rates.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {
namespace {

constexpr double intel_repacking = 1.2;

Rate planned_rate(const Fabric& fabric, const Link& link) {
  switch (link.medium) {
    case Medium::pcie:
      return gb_per_s(std::ldexp(1.5, link.generation)) * (link.lanes * link.count / 16.0);
    case Medium::nvlink:
      return planned_nvlink_rate(fabric.spec().gpu) * link.count;
    default:
      return link.bandwidth;
  }
}

/// Empty where the version sets no limit.
std::optional<Rate> planned_numa_rate(const CpuPart& cpu, Version version) {
  if (cpu.vendor == CpuVendor::amd && version < Version{2, 19}) {
    return std::nullopt;
  }
  if (cpu.vendor == CpuVendor::intel && version < Version{2, 26}) {
    return std::min(cpu.nccl_socket_bandwidth, gb_per_s(10));
  }
  return cpu.nccl_socket_bandwidth;
}

}  // namespace

std::vector<PlannedUse> planned_uses(const Group& group, int src_rank, int dst_rank) {
  const Fabric& fabric = group.fabric();
  const Route route = group.route(src_rank, dst_rank);
  const bool ideal = group.wires_only();
  const CpuPart* cpu = group.cpu();
  const bool repacked = route.through_cpu && route.transport == Transport::p2p && cpu != nullptr &&
                        cpu->vendor == CpuVendor::intel;
  std::vector<PlannedUse> uses;
  for (const Usage& use : route.usage) {
    const Link* link = fabric.link_of(use.resource);
    // A plan knows how bytes divide over parallel ways, but none of their overheads.
    const double share = std::min(use.weight, 1.0);
    if (ideal) {
      uses.push_back({use.resource, fabric.resources()[use.resource].capacity, share});
    } else if (link != nullptr && link->medium != Medium::socket) {
      uses.push_back({use.resource, planned_rate(fabric, *link),
                      repacked && link->medium == Medium::pcie ? intel_repacking : share});
    }
  }
  if (!ideal && route.path == PathClass::sys && cpu != nullptr) {
    if (const auto rate = planned_numa_rate(*cpu, group.version())) {
      constexpr int most_numa_nodes = 4096;
      const int from = fabric.gpu_node(group.gpus()[src_rank]).numa_node;
      const int to = fabric.gpu_node(group.gpus()[dst_rank]).numa_node;
      uses.push_back({-1 - (from * most_numa_nodes + to), *rate});
    }
  }
  return uses;
}

std::vector<Rate> candidate_ring_rates(const GpuPart& gpu, bool across_network) {
  const std::vector<double> blackwell{90, 80, 70, 60, 50, 45, 40, 30, 24, 20, 19, 18};
  const std::vector<double> hopper{60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3};
  const std::vector<double> earlier{40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3};
  const std::vector<double> network{48, 45, 40, 30, 24, 20, 15, 12, 10, 6, 3, 1.2, 0.12};
  const std::vector<double>& figures = across_network                  ? network
                                       : gpu.compute_capability >= 100 ? blackwell
                                       : gpu.compute_capability >= 90  ? hopper
                                                                       : earlier;
  std::vector<Rate> rates(figures.size());
  std::ranges::transform(figures, rates.begin(), gb_per_s);
  return rates;
}

Rate planned_nvlink_rate(const GpuPart& gpu) {
  const int capability = gpu.compute_capability;
  if (capability >= 90) {
    return gb_per_s(capability >= 100 ? 40.1 : 20.6);
  }
  return gb_per_s(capability == 86 ? 12 : capability >= 70 ? 20 : 18);
}

}  // namespace fabricast
