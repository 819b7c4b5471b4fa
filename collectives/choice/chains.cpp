#include "collectives/choice/chains.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace fabricast {
namespace {

/// A server, and a position among its adapters.
using Adapter = std::pair<int, int>;

Adapter adapter_of(const Group& group, int rank) {
  const int gpu = group.gpus()[rank];
  return {group.fabric().server_of(gpu), group.fabric().nearest_nic(gpu)};
}

/// 0 on the adapter's own switch, 1 through their CPU, and 3 across sockets.
int distance_to_adapter(const Group& group, int rank) {
  const Node& gpu = group.fabric().gpu_node(group.gpus()[rank]);
  const int nearest = adapter_of(group, rank).second;
  const Node& nic = *std::ranges::find_if(group.fabric().nodes(), [&](const Node& node) {
    return node.kind == NodeKind::nic && node.index == nearest;
  });
  return nic.parent == gpu.parent ? 0 : nic.cpu == gpu.cpu ? 1 : 3;
}

/// A ring without the hop into one of its places.
struct Cut {
  std::size_t ring = 0;
  std::size_t entry = 0;
  Adapter inward;
  Adapter outward;
  int distance = 0;
  /// Of the hop that the network replaces.
  PathClass spared = PathClass::nvl;
};

class ChainSearch {
 public:
  ChainSearch(const Group& group, const std::vector<std::vector<int>>& rings, std::size_t count)
      : count_(count), ring_uses_(rings.size()) {
    std::map<int, int> distances;
    for (const int rank : rings.front()) {
      distances[rank] = distance_to_adapter(group, rank);
    }
    for (std::size_t ring = 0; ring < rings.size(); ++ring) {
      const std::vector<int>& order = rings[ring];
      for (std::size_t entry = 0; entry < order.size(); ++entry) {
        const int first = order[entry];
        const int last = order[(entry + order.size() - 1) % order.size()];
        cuts_.push_back({ring, entry, adapter_of(group, first), adapter_of(group, last),
                         distances[first] + distances[last], group.path(last, first)});
      }
    }
  }

  std::vector<Cut> run() && {
    extend(0);
    return std::move(best_);
  }

 private:
  /// Sharing an adapter counts double, since a ring's own links are seldom as slow.
  [[nodiscard]] int clashes_of(const Cut& cut) const {
    int clashes = ring_uses_[cut.ring] * ring_uses_.size() >= count_ ? 1 : 0;
    for (const Cut& taken : chosen_) {
      clashes += (taken.inward == cut.inward ? 2 : 0) + (taken.outward == cut.outward ? 2 : 0);
    }
    return clashes;
  }

  /// The first choice that it completes is the greedy one, which is nearly always the last.
  void extend(int clashes) {
    if (chosen_.size() == count_) {
      best_ = chosen_;
      fewest_clashes_ = clashes;
      return;
    }
    std::vector<std::tuple<int, int, std::size_t, int, std::size_t>> ranked;
    ranked.reserve(cuts_.size());
    for (const Cut& cut : cuts_) {
      ranked.emplace_back(clashes_of(cut), cut.distance, ring_uses_[cut.ring],
                          -static_cast<int>(cut.spared), ranked.size());
    }
    std::ranges::sort(ranked);
    for (const auto& [more, distance, uses, spared, index] : ranked) {
      if (!best_.empty() && (clashes + more >= fewest_clashes_ || --tries_left_ < 0)) {
        return;
      }
      chosen_.push_back(cuts_[index]);
      ++ring_uses_[cuts_[index].ring];
      extend(clashes + more);
      --ring_uses_[cuts_[index].ring];
      chosen_.pop_back();
    }
  }

  std::size_t count_;
  std::vector<Cut> cuts_;
  std::vector<std::size_t> ring_uses_;
  std::vector<Cut> chosen_;
  std::vector<Cut> best_;
  int fewest_clashes_ = 0;
  int tries_left_ = 2000;
};

}  // namespace

std::size_t count_adapters(const Group& group, const std::vector<int>& ranks) {
  std::set<Adapter> adapters;
  for (const int rank : ranks) {
    adapters.insert(adapter_of(group, rank));
  }
  return adapters.size();
}

std::vector<std::vector<int>> cut_chains(const Group& group,
                                         const std::vector<std::vector<int>>& rings,
                                         std::size_t count) {
  std::vector<std::vector<int>> chains;
  for (const Cut& cut : ChainSearch(group, rings, count).run()) {
    std::vector<int>& chain = chains.emplace_back(rings[cut.ring]);
    std::ranges::rotate(chain, chain.begin() + static_cast<std::ptrdiff_t>(cut.entry));
  }
  return chains;
}

}  // namespace fabricast
