#include "collectives/choice/group.hpp"

#include <algorithm>
#include <array>

#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

const CollectiveLibrary& library_named(Library name) {
  // In the order of `Library`. SGLang shares vLLM's kernel.
  static const std::array libraries{nccl_library(), vllm_library(nccl_library()),
                                    trtllm_library(nccl_library()), vllm_library(nccl_library()),
                                    ideal_library()};
  return libraries.at(static_cast<std::size_t>(name));
}

PathClass p2p_limit(const Group& group) {
  // In the order of `P2pLevel`, after its default.
  constexpr std::array limits{PathClass::nvb, PathClass::pix, PathClass::pxb, PathClass::phb,
                              PathClass::sys};
  const auto level = static_cast<std::size_t>(group.settings().p2p_level);
  return level == 0 ? group.library().p2p_limit(group) : limits.at(level - 1);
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
    if (parts.empty() || group.path(parts.back().back(), rank) >= apart) {
      parts.emplace_back();
    }
    parts.back().push_back(rank);
  }
  return parts;
}

}  // namespace

Group::Group(Fabric fabric, GpuList gpus, const CollectiveSettings& settings)
    : fabric_(std::move(fabric)),
      gpus_(std::move(gpus)),
      settings_(settings),
      library_(&library_named(settings.library.value_or(Library::nccl))),
      p2p_limit_(p2p_limit(*this)) {
  std::vector<std::pair<std::vector<int>, int>> positions;
  positions.reserve(gpus_.size());
  for (int rank = 0; rank < ranks(); ++rank) {
    positions.emplace_back(tree_position(fabric_, gpus_[rank]), rank);
  }
  std::sort(positions.begin(), positions.end());
  std::vector<int> order(gpus_.size());
  std::ranges::transform(positions, order.begin(), [](const auto& each) { return each.second; });
  hosts_ = cut(*this, order, PathClass::net);
}

bool Group::wires_only() const { return library_->wires_only; }

const CpuPart* Group::cpu() const {
  const int node = fabric_.gpu_node(gpus_.front()).cpu;
  return node < 0 ? nullptr : &fabric_.spec().cpus[fabric_.nodes()[node].index].part;
}

PathClass Group::path(int src_rank, int dst_rank) const {
  return fabric_.path_class(gpus_[src_rank], gpus_[dst_rank]);
}

Transport Group::transport(int src_rank, int dst_rank) const {
  const int src = gpus_[src_rank];
  const int dst = gpus_[dst_rank];
  const PathClass distance = fabric_.path_class(src, dst);
  if (distance == PathClass::net || (distance <= p2p_limit_ && fabric_.peer_access(src, dst))) {
    return Transport::p2p;
  }
  const bool has_memory = fabric_.gpu_node(src).cpu >= 0 && fabric_.gpu_node(dst).cpu >= 0;
  return has_memory ? Transport::host : Transport::p2p;
}

Route Group::route(int src_rank, int dst_rank) const {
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
  return hosts_.size() == 1 && (fabric_.spec().pcie.p2p || every_pair_has_nvlink());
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
