#include "collectives/choice/ring_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "collectives/choice/chains.hpp"
#include "collectives/choice/ring_packer.hpp"

namespace fabricast {
namespace {

constexpr int most_channels = 64;

Rate total_of(const RingSet& rings) {
  return rings.rate * static_cast<double>(rings.orders.size());
}

RingSet search_host(const Group& group, const std::vector<int>& ranks, bool network_rates) {
  RingPacker packer(group, ranks);
  const bool ideal = group.wires_only();
  RingSet best;
  for (const PathClass farthest : packer.path_classes()) {
    // NCCL does not try to spread rings over the links between AMD's NUMA nodes.
    const bool identical = !ideal && farthest == PathClass::sys && group.cpu() != nullptr &&
                           group.cpu()->vendor == CpuVendor::amd;
    for (const Rate rate : ideal ? packer.link_rates()
                                 : candidate_ring_rates(group.fabric().spec().gpu, network_rates)) {
      if (!ideal && rate < best.rate * 0.49) {
        break;
      }
      RingSet packed{packer.pack(rate, farthest, identical), rate, farthest};
      if (total_of(packed) > total_of(best) * 1.001) {
        best = std::move(packed);
      }
    }
    if (!best.orders.empty()) {
      return best;
    }
  }
  std::vector<int> in_rank_order = ranks;
  std::sort(in_rank_order.begin(), in_rank_order.end());
  return {{in_rank_order}, gb_per_s(0.1), packer.path_classes().back(), false};
}

Rate network_ring_rate(const Group& group, int src_rank, int dst_rank, Rate limit) {
  for (const PlannedUse& use : planned_uses(group, src_rank, dst_rank)) {
    limit = std::min(limit, use.capacity / use.weight);
  }
  const std::vector<Rate> rates = candidate_ring_rates(group.fabric().spec().gpu, true);
  const auto fitting = std::ranges::find_if(rates, [&](Rate rate) { return rate <= limit; });
  return fitting != rates.end() ? *fitting : rates.back();
}

/// What can pass through a host. Across a network NCCL also tries slower rings than it would alone.
RingSet rings_through(const Group& group, const std::vector<int>& host) {
  if (host.size() == 1) {
    return {{host}, Rate(std::numeric_limits<double>::infinity())};
  }
  const RingSet rings = search_host(group, host, false);
  return rings.found ? rings : search_host(group, host, true);
}

/// One ring for each adapter that the hosts can keep busy.
RingSet search_cluster(const Group& group) {
  const std::vector<std::vector<int>>& hosts = group.hosts();
  std::vector<RingSet> insides;
  double wanted = RingPacker::most_rings;
  Rate slowest_host(std::numeric_limits<double>::infinity());
  for (const std::vector<int>& host : hosts) {
    const RingSet& inside = insides.emplace_back(rings_through(group, host));
    slowest_host = std::min(slowest_host, total_of(inside));
    wanted = std::min(wanted, static_cast<double>(count_adapters(group, host)));
  }
  const auto rate_within = [&](Rate limit) {
    return network_ring_rate(group, hosts[0].front(), hosts[1].front(), limit);
  };
  // A chain can run each way through a host, so two rings always fit where one closed ring does.
  const double busy = std::ceil(slowest_host / rate_within(slowest_host));
  const auto count = static_cast<std::size_t>(std::min(wanted, std::max(busy, 2.0)));

  RingSet joined{.orders = std::vector<std::vector<int>>(count),
                 .rate = rate_within(slowest_host / static_cast<double>(count))};
  for (const RingSet& inside : insides) {
    const std::vector<std::vector<int>> chains = cut_chains(group, inside.orders, count);
    for (std::size_t ring = 0; ring < count; ++ring) {
      joined.orders[ring].insert(joined.orders[ring].end(), chains[ring].begin(),
                                 chains[ring].end());
    }
    joined.farthest = std::max(joined.farthest, inside.farthest);
  }
  return joined;
}

int default_channels(const Group& group, const RingSet& rings) {
  const int count = static_cast<int>(rings.orders.size());
  const bool has_enough =
      group.fabric().spec().gpu.compute_capability > 80 && rings.rate < gb_per_s(50) && count > 4;
  const bool split = rings.rate >= gb_per_s(25) && !has_enough;
  const int planned = split && 2 * count <= RingPacker::most_rings ? 2 * count : count;
  return std::min(2 * planned, most_channels);
}

}  // namespace

std::vector<Ring> RingSet::deal(int used) const {
  std::vector<Ring> rings;
  const int count = static_cast<int>(orders.size());
  for (int index = 0; index < std::min(used, count); ++index) {
    auto same = std::ranges::find(rings, orders[index], &Ring::order);
    if (same == rings.end()) {
      same = rings.insert(same, {orders[index], 0});
    }
    same->channels += (used - index + count - 1) / count;
  }
  return rings;
}

RingSet search_rings(const Group& group) {
  if (group.ranks() == 1) {
    return {.orders = {{0}}, .channels = 1};
  }
  RingSet rings = group.hosts().size() == 1 ? search_host(group, group.hosts().front(), false)
                                            : search_cluster(group);
  rings.channels = group.settings().channels.value_or(default_channels(group, rings));
  return rings;
}

}  // namespace fabricast
