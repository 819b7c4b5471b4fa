#include "collectives/choice/host_map.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace fabricast {
namespace {

constexpr int most_searched_gpus = 32;

std::vector<HostMap::Hop> hops_from(const Group& group, const std::vector<int>& host, int from) {
  const int n = static_cast<int>(host.size());
  // On one switch every order is as good, and in a large tree the order of a walk is the best.
  const bool neighbours_only =
      n > most_searched_gpus || group.fabric().spec().nvlink.kind == NvlinkKind::nvswitch;
  std::vector<HostMap::Hop> hops;
  for (int distance = 1; distance < n; ++distance) {
    if (!neighbours_only || distance == 1 || distance == n - 1) {
      const int to = (from + distance) % n;
      hops.push_back({planned_hop(group, host[from], host[to]), to});
    }
  }
  std::ranges::stable_sort(
      hops, {}, [](const HostMap::Hop& hop) { return std::pair(hop.path, -hop.rate().si()); });
  return hops;
}

HostMap::Nic nic_of(const Group& group, const std::vector<int>& host, int server, int position) {
  HostMap::Nic nic{position, std::vector<PlannedHop>(host.size()),
                   std::vector<PlannedHop>(host.size())};
  for (int gpu = 0; gpu < std::ssize(host); ++gpu) {
    if (group.fabric().server_of(group.gpus()[host[gpu]]) == server &&
        group.path_to_nic(host[gpu], position) != PathClass::net) {
      nic.entries[gpu] = planned_entry(group, host[gpu], position);
      nic.exits[gpu] = planned_exit(group, host[gpu], position);
      nic.nearest.push_back(gpu);
    }
  }
  const auto distance = [&](int gpu) {
    return std::pair(-nic.entries[gpu].rate().si(), nic.entries[gpu].path);
  };
  std::ranges::stable_sort(nic.nearest, {}, [&](int gpu) {
    return std::pair(distance(gpu), group.own_nic(host[gpu]) != position);
  });
  std::erase_if(nic.nearest, [&, best = nic.nearest.empty() ? 0 : nic.nearest.front()](int gpu) {
    return distance(gpu) != distance(best);
  });
  return nic;
}

/// GPUs are alike if each has a single link, equally fast, to the same parent.
std::vector<int> kinds_of(const Group& group, const std::vector<int>& host) {
  const Fabric& fabric = group.known_fabric();
  std::map<int, std::vector<std::pair<int, Rate>>> links;
  for (const Link& link : fabric.links()) {
    links[link.a].emplace_back(link.b, link.bandwidth);
    links[link.b].emplace_back(link.a, link.bandwidth);
  }
  std::map<std::tuple<int, Rate, int>, int> first_of_kind;
  std::vector<int> kinds;
  for (int gpu = 0; gpu < std::ssize(host); ++gpu) {
    const Node& node = fabric.gpu_node(group.gpus()[host[gpu]]);
    const auto& own = links[node.index];
    kinds.push_back(
        own.size() != 1 || std::ssize(host) > most_searched_gpus
            ? gpu
            : first_of_kind.try_emplace({own[0].first, own[0].second, node.numa_node}, gpu)
                  .first->second);
  }
  return kinds;
}

}  // namespace

HostMap::HostMap(const Group& group, const std::vector<int>& host) : kinds(kinds_of(group, host)) {
  std::set<int> servers;
  for (int gpu = 0; gpu < std::ssize(host); ++gpu) {
    hops.push_back(hops_from(group, host, gpu));
    servers.insert(group.fabric().server_of(group.gpus()[host[gpu]]));
  }
  for (const int server : servers) {
    for (int nic = 0; nic < group.fabric().nic_count() && group.hosts().size() > 1; ++nic) {
      nics.push_back(nic_of(group, host, server, nic));
    }
  }
  std::erase_if(nics, [](const Nic& nic) { return nic.nearest.empty(); });

  std::map<int, int> numbers;
  const auto number_links = [&](PlannedHop& hop) {
    for (PlannedUse& use : hop.uses) {
      const auto [known, added] = numbers.emplace(use.link, capacities.size());
      if (added) {
        capacities.push_back(use.capacity);
      }
      use.link = known->second;
    }
  };
  for (std::vector<Hop>& from : hops) {
    std::ranges::for_each(from, number_links);
  }
  for (Nic& nic : nics) {
    std::ranges::for_each(nic.entries, number_links);
    std::ranges::for_each(nic.exits, number_links);
  }
}

std::vector<PathClass> HostMap::gpu_paths() const {
  std::set<PathClass> paths;
  for (const std::vector<Hop>& from : hops) {
    for (const Hop& hop : from) {
      paths.insert(hop.path);
    }
  }
  return paths.empty() ? std::vector{PathClass::nvl} : std::vector(paths.begin(), paths.end());
}

std::vector<PathClass> HostMap::nic_paths() const {
  std::set<PathClass> paths;
  for (const Nic& nic : nics) {
    for (int gpu = 0; gpu < gpu_count(); ++gpu) {
      paths.insert({nic.entries[gpu].path, nic.exits[gpu].path});
    }
  }
  paths.erase(PathClass::net);
  return {paths.begin(), paths.end()};
}

}  // namespace fabricast
