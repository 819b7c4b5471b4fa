// How a group uses the NICs: which ones, with GPUDirect or not, and through which neighbour.
#include <algorithm>
#include <ranges>

#include "collectives/libraries/library.hpp"

namespace fabricast {

void Group::survey_nics() {
  const FabricSpec& spec = fabric_.spec();
  const int nics = fabric_.nic_count();
  nic_paths_.resize(spec.gpu_count);
  nic_leaders_.resize(spec.cluster.nodes);
  for (int rank = 0; rank < ranks(); ++rank) {
    std::vector<PathClass>& paths = nic_paths_[gpus_[rank] % spec.gpu_count];
    while (std::ssize(paths) < nics) {
      const PathClass path = known_.path_to_nic(gpus_[rank], static_cast<int>(paths.size()));
      // Over C2C, a NIC on the GPU's own Grace CPU counts as near.
      paths.push_back(path == PathClass::phb && spec.gpu.c2c_bandwidth > Rate() ? PathClass::pxb
                                                                                : path);
    }
    std::vector<int>& leaders = nic_leaders_[fabric_.server_of(gpus_[rank])];
    leaders.resize(nics, rank);
    for (int nic = 0; nic < nics; ++nic) {
      if (distance_to_nic(rank, nic) < distance_to_nic(leaders[nic], nic)) {
        leaders[nic] = rank;
      }
    }
  }
}

/// Ranks stay in one host while any chain of pairs joins them without the NICs.
std::vector<std::vector<int>> Group::split_at_nics() const {
  std::vector<std::vector<int>> parts;
  for (std::vector<int> left : hosts_) {
    const std::vector<int> in_order = left;
    while (!left.empty()) {
      std::vector<int> joined{left.front()};
      left.erase(left.begin());
      for (std::size_t next = 0; next < joined.size(); ++next) {
        const auto near = std::ranges::stable_partition(
            left, [&](int rank) { return library_->prefers_nics(*this, joined[next], rank); });
        joined.insert(joined.end(), near.begin(), near.end());
        left.erase(near.begin(), near.end());
      }
      std::ranges::copy_if(in_order, std::back_inserter(parts.emplace_back()),
                           [&](int rank) { return std::ranges::count(joined, rank) > 0; });
    }
  }
  return parts;
}

/// Among equally near NICs, GPUs take different ones.
std::pair<PathClass, bool> Group::distance_to_nic(int rank, int nic) const {
  return {path_to_nic(rank, nic), nic != fabric_.nearest_nic(gpus_[rank])};
}

PathClass Group::path_to_nic(int rank, int nic) const {
  return nic_paths_[gpus_[rank] % fabric_.spec().gpu_count][nic];
}

int Group::own_nic(int rank) const {
  return std::ranges::min(std::views::iota(0, fabric_.nic_count()), {},
                          [&](int nic) { return distance_to_nic(rank, nic); });
}

int Group::leader_of(int rank, int nic) const {
  return nic_leaders_[fabric_.server_of(gpus_[rank])][nic];
}

bool Group::leads_nic(int rank) const { return leader_of(rank, own_nic(rank)) == rank; }

NetworkEnd Group::network_end(int rank, int nic) const {
  const PathClass limit =
      farthest_path_of(settings_.gdr_level, wires_only() ? PathClass::sys : PathClass::pxb);
  return {gpus_[rank], nic, fabric_.spec().cluster.gpudirect && path_to_nic(rank, nic) <= limit};
}

int Group::sender_to(int rank, int nic) const {
  const int leader = leader_of(rank, nic);
  const bool relayed = settings_.pxn && version() >= Version{2, 12} &&
                       path_to_nic(rank, nic) > PathClass::pxb &&
                       path_to_nic(leader, nic) <= PathClass::pxb &&
                       network_end(leader, nic).gpudirect && path(rank, leader) == PathClass::nvl;
  return relayed ? leader : rank;
}

Route Group::network_route(int src_rank, int dst_rank, NicPair nics) const {
  const int entry = nics.entry >= 0 ? nics.entry : own_nic(dst_rank);
  const bool on_rail = !wires_only() && sender_to(src_rank, entry) != src_rank;
  const int exit = nics.exit >= 0 ? nics.exit : on_rail ? entry : own_nic(src_rank);
  const int sender = sender_to(src_rank, exit);
  Route route = fabric_.network_route(network_end(sender, exit), network_end(dst_rank, entry));
  if (sender != src_rank) {
    const Route relay = fabric_.peer_route(gpus_[src_rank], gpus_[sender]);
    route.usage.insert(route.usage.begin(), relay.usage.begin(), relay.usage.end());
    route.latency += relay.latency;
    route.bandwidth = std::min(route.bandwidth, relay.bandwidth);
  }
  return route;
}

}  // namespace fabricast
