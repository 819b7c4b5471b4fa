#include "topologies/analysis/bisection.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <unordered_map>

#include "topologies/analysis/packing.hpp"

namespace fabricast {
namespace {

constexpr int most_for_every_half = 16;
constexpr int most_for_every_pair = 128;

/// GPUs sorted so that those below one switch or CPU stand together.
GpuList in_tree_order(const Fabric& fabric) {
  std::vector<std::vector<int>> ancestors(fabric.gpu_count());
  for (int gpu = 0; gpu < fabric.gpu_count(); ++gpu) {
    for (int node = fabric.gpu_node(gpu).index; node >= 0; node = fabric.nodes()[node].parent) {
      ancestors[gpu].push_back(node);
    }
    ancestors[gpu].push_back(fabric.server_of(gpu));
    std::ranges::reverse(ancestors[gpu]);
  }
  GpuList order = first_gpus(fabric.gpu_count());
  std::ranges::sort(order, [&](int a, int b) { return ancestors[a] < ancestors[b]; });
  return order;
}

class CutSearch {
 public:
  explicit CutSearch(const Fabric& fabric) : fabric_(fabric), count_(fabric.gpu_count()) {}

  /// Cuts a circle of the GPUs into two arcs, in four places.
  void try_arcs(GpuList order) {
    for (int turn = 0; turn < 4; ++turn) {
      const auto middle = order.begin() + count_ / 2;
      try_cut({order.begin(), middle}, {middle, order.end()});
      std::ranges::rotate(order, order.begin() + (turn + 1) * count_ / 4 - turn * count_ / 4);
    }
  }

  void try_every_half() {
    for (unsigned chosen = 0; chosen < 1U << count_; ++chosen) {
      if (std::abs(2 * std::popcount(chosen) - count_) <= 1) {
        GpuList senders;
        GpuList receivers;
        for (int gpu = 0; gpu < count_; ++gpu) {
          ((chosen >> gpu & 1U) != 0 ? senders : receivers).push_back(gpu);
        }
        try_cut(senders, receivers);
      }
    }
    narrowest_.exact = true;
  }

  [[nodiscard]] const Bisection& narrowest() const { return narrowest_; }

 private:
  FlowUsage flow(int src, int dst) {
    const auto [known, fresh] = routes_.try_emplace(src * count_ + dst);
    if (fresh) {
      known->second = fabric_.route(src, dst).usage;
    }
    return known->second;
  }

  /// In a large fabric each sender gets a few partners, the one nearest across the cut first.
  std::vector<FlowUsage> flows_between(const GpuList& senders, const GpuList& receivers) {
    constexpr std::size_t few = 4;
    const std::size_t partners = count_ <= most_for_every_pair ? receivers.size() : few;
    std::vector<FlowUsage> flows;
    for (std::size_t shift = 0; shift < partners; ++shift) {
      for (std::size_t i = 0; i < senders.size(); ++i) {
        const std::size_t partner = (i + shift * receivers.size() / partners) % receivers.size();
        flows.push_back(flow(senders[senders.size() - 1 - i], receivers[partner]));
      }
    }
    return flows;
  }

  void try_cut(const GpuList& senders, const GpuList& receivers) {
    // The margin keeps the first of equal cuts, which is the one that follows the wiring.
    const Rate to_beat = narrowest_.bandwidth * (1 - 1e-9);
    const std::vector<FlowUsage> flows = flows_between(senders, receivers);
    const Rate crossing = count_ <= most_for_every_pair
                              ? largest_total_rate(flows, fabric_.resources(), to_beat)
                              : greedy_total_rate(flows, fabric_.resources());
    if (crossing < to_beat) {
      narrowest_ = {crossing, senders};
      std::ranges::sort(narrowest_.senders);
    }
  }

  const Fabric& fabric_;
  int count_;
  std::unordered_map<int, std::vector<Usage>> routes_;
  Bisection narrowest_{.bandwidth = Rate(std::numeric_limits<double>::infinity())};
};

}  // namespace

std::optional<Bisection> bisection_of(const Fabric& fabric) {
  if (fabric.gpu_count() < 2) {
    return std::nullopt;
  }
  CutSearch search(fabric);
  const GpuList by_index = first_gpus(fabric.gpu_count());
  search.try_arcs(by_index);
  if (fabric.gpu_count() <= most_for_every_half) {
    search.try_every_half();
  } else if (const GpuList by_tree = in_tree_order(fabric); by_tree != by_index) {
    search.try_arcs(by_tree);
  }
  return search.narrowest();
}

}  // namespace fabricast
