#include "collectives/choice/group.hpp"

#include <algorithm>
#include <array>

#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

/// In the order of `Library`.
std::array<CollectiveLibrary, 5> libraries_over(const CollectiveLibrary& vendors) {
  return {vendors, vllm_library(vendors), trtllm_library(vendors), sglang_library(vendors),
          ideal_library()};
}

const CollectiveLibrary& library_for(const Group& group) {
  static const std::array nvidia = libraries_over(nccl_library());
  static const std::array amd = libraries_over(rccl_library());
  return (group.has_amd_gpus() ? amd : nvidia)
      .at(static_cast<std::size_t>(group.settings().library.value_or(Library::nccl)));
}

Fabric as_nccl_knows(const Fabric& fabric) {
  const FabricSpec& real = fabric.spec();
  if (!real.pcie.acs && std::ranges::all_of(real.links, &CrossLinkSpec::declared) &&
      std::ranges::all_of(real.switches,
                          [](const SwitchSpec& chip) { return chip.same_chip_as.empty(); })) {
    return fabric;
  }
  FabricSpec spec = real;
  spec.pcie.acs = false;
  for (SwitchSpec& chip : spec.switches) {
    chip.same_chip_as.clear();
  }
  std::erase_if(spec.links, [](const CrossLinkSpec& link) { return !link.declared; });
  return {std::move(spec), fabric.parameters()};
}

/// Sorts GPUs in the order of a walk through the PCIe tree.
std::vector<int> tree_position(const Fabric& fabric, int gpu) {
  const Node& node = fabric.gpu_node(gpu);
  std::vector<int> position{gpu};
  for (int above = node.parent; above >= 0; above = fabric.nodes()[above].parent) {
    position.push_back(above);
  }
  position.push_back(node.numa_node);
  position.push_back(fabric.server_of(gpu));
  std::reverse(position.begin(), position.end());
  return position;
}

/// Cuts `order` wherever two neighbours are at least `apart` from each other.
std::vector<std::vector<int>> cut(const Group& group, const std::vector<int>& order,
                                  PathClass apart) {
  std::vector<std::vector<int>> parts;
  for (const int rank : order) {
    if (parts.empty() || group.known_fabric().path_class(group.gpus()[parts.back().back()],
                                                         group.gpus()[rank]) >= apart) {
      parts.emplace_back();
    }
    parts.back().push_back(rank);
  }
  return parts;
}

}  // namespace

PathClass farthest_path_of(P2pLevel level, PathClass otherwise) {
  // In the order of `P2pLevel`.
  const std::array limits{otherwise,      PathClass::nvb, PathClass::pix,
                          PathClass::pxb, PathClass::phb, PathClass::sys};
  return limits.at(static_cast<std::size_t>(level));
}

Group::Group(Fabric fabric, GpuList gpus, const CollectiveSettings& settings)
    : fabric_(std::move(fabric)),
      gpus_(std::move(gpus)),
      settings_(settings),
      library_(&library_for(*this)),
      known_(wires_only() ? fabric_ : as_nccl_knows(fabric_)) {
  std::vector<std::pair<std::vector<int>, int>> positions;
  positions.reserve(gpus_.size());
  for (int rank = 0; rank < ranks(); ++rank) {
    positions.emplace_back(tree_position(fabric_, gpus_[rank]), rank);
  }
  std::sort(positions.begin(), positions.end());
  std::vector<int> order(gpus_.size());
  std::ranges::transform(positions, order.begin(), [](const auto& each) { return each.second; });
  set_hosts(cut(*this, order, PathClass::net));
  if (fabric_.nic_count() > 0) {
    survey_nics();
    if (library_->prefers_nics != nullptr && settings_.nics_in_server &&
        fabric_.spec().nvlink.kind != NvlinkKind::nvswitch) {
      set_hosts(split_at_nics());
    }
  }
}

void Group::set_hosts(std::vector<std::vector<int>> hosts) {
  hosts_ = std::move(hosts);
  host_of_.resize(gpus_.size());
  p2p_limits_.clear();
  for (const std::vector<int>& host : hosts_) {
    for (const int rank : host) {
      host_of_[rank] = static_cast<int>(p2p_limits_.size());
    }
    p2p_limits_.push_back(
        farthest_path_of(settings_.p2p_level, library_->p2p_limit(*this, host.size())));
  }
}

bool Group::wires_only() const { return library_->wires_only; }

const CpuPart* Group::cpu() const {
  const int node = fabric_.gpu_node(gpus_.front()).cpu;
  return node < 0 ? nullptr : &fabric_.spec().cpus[fabric_.nodes()[node].index].part;
}

bool Group::has_cpu_of(CpuVendor vendor) const {
  return cpu() != nullptr && cpu()->vendor == vendor;
}

PathClass Group::path(int src_rank, int dst_rank) const {
  return host_of(src_rank) != host_of(dst_rank)
             ? PathClass::net
             : known_.path_class(gpus_[src_rank], gpus_[dst_rank]);
}

Transport Group::transport(int src_rank, int dst_rank) const {
  const int src = gpus_[src_rank];
  const int dst = gpus_[dst_rank];
  const PathClass distance = path(src_rank, dst_rank);
  if (distance == PathClass::net ||
      (distance <= p2p_limits_[host_of(src_rank)] && fabric_.peer_access(src, dst))) {
    return Transport::p2p;
  }
  const bool has_memory = fabric_.gpu_node(src).cpu >= 0 && fabric_.gpu_node(dst).cpu >= 0;
  return has_memory ? Transport::host : Transport::p2p;
}

Route Group::route(int src_rank, int dst_rank, NicPair nics) const {
  if (host_of(src_rank) != host_of(dst_rank)) {
    return network_route(src_rank, dst_rank, nics);
  }
  const int src = gpus_[src_rank];
  const int dst = gpus_[dst_rank];
  return transport(src_rank, dst_rank) == Transport::host ? fabric_.host_route(src, dst).value()
                                                          : fabric_.peer_route(src, dst);
}

std::vector<std::vector<int>> Group::islands() const {
  if (hosts_.size() > 1) {
    return hosts_;
  }
  const std::vector<int>& order = hosts_.front();
  PathClass farthest = PathClass::nvb;
  for (std::size_t position = 1; position < order.size(); ++position) {
    farthest = std::max(farthest, path(order[position - 1], order[position]));
  }
  return cut(*this, order, farthest);
}

bool Group::every_pair_has_nvlink() const {
  const bool switched = fabric_.spec().nvlink.kind == NvlinkKind::nvswitch;
  for (int src = 0; src < (switched ? 1 : ranks()); ++src) {
    for (int dst = src + 1; dst < ranks(); ++dst) {
      if (path(src, dst) != PathClass::nvl) {
        return false;
      }
    }
  }
  return true;
}

bool Group::every_pair_has_peer_access() const {
  const PathClass span =
      fabric_.path_class(gpus_[hosts_.front().front()], gpus_[hosts_.back().back()]);
  return span != PathClass::net && (fabric_.spec().pcie.p2p || every_pair_has_nvlink());
}

std::optional<int> Group::common_switch() const {
  const std::vector<Node>& nodes = fabric_.nodes();
  const auto nvswitch = std::ranges::find(nodes, NodeKind::nvswitch, &Node::kind);
  if (nvswitch != nodes.end()) {
    return static_cast<int>(nvswitch - nodes.begin());
  }
  const int parent = fabric_.gpu_node(gpus_.front()).parent;
  const bool shared =
      std::ranges::all_of(gpus_, [&](int gpu) { return fabric_.gpu_node(gpu).parent == parent; });
  if (hosts_.size() > 1 || !shared || parent < 0 || nodes[parent].kind != NodeKind::pcie_switch) {
    return std::nullopt;
  }
  return parent;
}

}  // namespace fabricast
