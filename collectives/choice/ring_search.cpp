#include "collectives/choice/ring_search.hpp"

#include <algorithm>
#include <map>

namespace fabricast {
namespace {

/// Hosts with the same key get the same plan.
GpuList shape_of(const Group& group, const std::vector<int>& host) {
  const Fabric& fabric = group.fabric();
  const int first = fabric.server_of(group.gpus()[host.front()]) * fabric.spec().gpu_count;
  GpuList gpus(host.size());
  std::ranges::transform(host, gpus.begin(), [&](int rank) { return group.gpus()[rank] - first; });
  return gpus;
}

Packing join(const Group& group, const std::vector<const Packing*>& parts, std::size_t count) {
  Packing joined = *parts.front();
  joined.orders.assign(count, {});
  joined.nics.assign(count, std::vector<int>(parts.size() > 1 ? group.ranks() : 0, -1));
  for (std::size_t host = 0; host < parts.size(); ++host) {
    const Packing& part = *parts[host];
    for (std::size_t index = 0; index < count; ++index) {
      for (const int position : part.orders[index]) {
        const int rank = group.hosts()[host][position];
        joined.orders[index].push_back(rank);
        if (parts.size() > 1 && part.found) {
          joined.nics[index][rank] = part.nics[index][position];
        }
      }
    }
    joined.rate = std::min(joined.rate, part.rate);
    joined.nic_rate = std::min(joined.nic_rate, part.nic_rate);
    joined.farthest = std::max(joined.farthest, part.farthest);
    joined.farthest_nic = std::max(joined.farthest_nic, part.farthest_nic);
    joined.identical = joined.identical && part.identical;
    joined.one_gpu_at_nic = joined.one_gpu_at_nic || part.one_gpu_at_nic;
    joined.found = joined.found && part.found;
  }
  return joined;
}

}  // namespace

std::vector<Ring> Packing::deal(int used) const {
  std::vector<Ring> rings;
  const int count = static_cast<int>(orders.size());
  for (int index = 0; index < std::min(used, count); ++index) {
    auto same = std::ranges::find_if(rings, [&](const Ring& ring) {
      return ring.order == orders[index] && ring.nics == nics[index];
    });
    if (same == rings.end()) {
      same = rings.insert(same, {orders[index], 0, nics[index]});
    }
    same->channels += (used - index + count - 1) / count;
  }
  return rings;
}

RingSet plan_by_host(const Group& group,
                     RingSet (*plan_host)(const Group&, const std::vector<int>& host)) {
  std::map<GpuList, RingSet> plans;
  std::vector<const Packing*> rings;
  std::vector<const Packing*> chains;
  std::size_t count = SIZE_MAX;
  for (const std::vector<int>& host : group.hosts()) {
    const auto [known, added] = plans.try_emplace(shape_of(group, host));
    RingSet& plan = known->second;
    if (added) {
      plan = plan_host(group, host);
    }
    rings.push_back(&plan);
    chains.push_back(&plan.chains);
    count = std::min({count, plan.orders.size(), plan.chains.orders.size()});
  }
  return {join(group, rings, count), join(group, chains, count), 2 * static_cast<int>(count)};
}

}  // namespace fabricast
