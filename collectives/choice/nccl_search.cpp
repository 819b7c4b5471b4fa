#include "collectives/choice/nccl_search.hpp"

#include <algorithm>
#include <set>

#include "collectives/choice/ring_packer.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_rings = 32;

/// NCCL tries each rate, fastest first, and at each rate ever looser rules. It keeps what carries
/// strictly the most, and stops at half the rate of that.
class Search {
 public:
  Search(const Group& group, const HostMap& host, PackingRequest wanted)
      : group_(group),
        host_(host),
        wanted_(std::move(wanted)),
        networked_(!host.nics.empty()),
        rates_(candidate_rates(group.fabric().spec().gpu, networked_)),
        gpu_paths_(host.gpu_paths()),
        nic_paths_(networked_ ? host.nic_paths() : std::vector{PathClass::pix}),
        ports_(fastest_ports(host)) {}

  Packing run() && {
    const double n = host_.gpu_count();
    // Chains can take turns at being the one that ends at a GPU.
    const Rate ceiling = ports_ * (wanted_.chains && n > 1 ? n / (n - 1) : 1);
    for (const Rate rate : rates_) {
      if (finished() || rate <= best_.rate * 0.49) {
        break;
      }
      if (rate * static_cast<double>(wanted_.fewest) <= ceiling || rate == rates_.back()) {
        try_rate(rate);
      }
    }
    if (best_.orders.empty()) {
      return unplanned(host_);
    }
    if (wanted_.chains) {
      speed_up_inside();
    }
    return std::move(best_);
  }

 private:
  /// What the best-connected GPU can send, over all its NVLinks or else over PCIe.
  static Rate fastest_ports(const HostMap& host) {
    Rate fastest;
    for (int gpu = 0; gpu < host.gpu_count(); ++gpu) {
      std::set<int> nvlinks;
      Rate over_nvlink;
      for (const HostMap::Hop& hop : host.hops[gpu]) {
        const PlannedUse& port = hop.uses.front();
        const bool adds = hop.path <= PathClass::nvb || port.weight < 1;
        over_nvlink += adds && nvlinks.insert(port.link).second ? port.capacity : Rate();
        fastest = std::max({fastest, over_nvlink, port.capacity});
      }
      for (const HostMap::Nic& nic : host.nics) {
        if (!nic.exits[gpu].uses.empty()) {
          fastest = std::max(fastest, nic.exits[gpu].uses.front().capacity);
        }
      }
    }
    return fastest;
  }

  [[nodiscard]] bool finished() const {
    return best_.orders.size() == wanted_.most || best_.total() >= ports_;
  }

  void try_rate(Rate rate) {
    PackingRequest request = wanted_;
    request.like.rate = request.like.nic_rate = rate;
    for (const bool cross_nic : {false, true}) {
      request.cross_nic = cross_nic;
      for (const PathClass path : nic_paths_) {
        request.like.farthest_nic = path;
        if ((!cross_nic || host_.nics.size() > 1) &&
            (best_.orders.empty() || path <= std::max(best_.farthest_nic, PathClass::pxn))) {
          try_gpu_paths(request);
        }
      }
    }
  }

  /// With a network, GPUs may be no farther from each other than from a NIC.
  void try_gpu_paths(PackingRequest request) {
    const bool alone = host_.gpu_count() == 1;
    const bool simpler_tree = networked_ && group_.fabric().spec().gpu.compute_capability >= 90;
    for (const PathClass path : gpu_paths_) {
      if (path != gpu_paths_.front() && ((networked_ && path > request.like.farthest_nic) ||
                                         (!best_.orders.empty() && path > best_.farthest))) {
        return;
      }
      request.like.farthest = path;
      request.like.one_gpu_at_nic = request.chains && alone;
      try_orders(request);
      if (request.chains && simpler_tree) {
        request.like.one_gpu_at_nic = true;
        try_orders(request);
      }
    }
  }

  void try_orders(PackingRequest request) {
    // Old releases still ran rings in both directions there.
    const bool across_amd = group_.version() >= Version{2, 18} &&
                            request.like.farthest == PathClass::sys &&
                            group_.has_cpu_of(CpuVendor::amd);
    for (const bool identical : {true, false}) {
      if (finished() || (!identical && across_amd)) {
        return;
      }
      request.like.identical = identical;
      request.fewest = std::max(
          wanted_.fewest, static_cast<std::size_t>(best_.total() / request.like.rate + 1.001));
      if (Packing packed = pack(host_, request); !packed.orders.empty()) {
        best_ = std::move(packed);
        best_request_ = request;
      }
    }
  }

  /// Inside a host a tree may be up to twice as fast as through its NIC.
  void speed_up_inside() {
    for (auto faster = std::ranges::find(rates_, best_.rate);
         networked_ && faster != rates_.begin() && best_.rate < best_.nic_rate * 2;) {
      best_request_.like.rate = *--faster;
      Packing packed = pack(host_, best_request_);
      if (packed.orders.empty()) {
        return;
      }
      best_ = std::move(packed);
    }
  }

  const Group& group_;
  const HostMap& host_;
  PackingRequest wanted_;
  bool networked_;
  std::vector<Rate> rates_;
  std::vector<PathClass> gpu_paths_;
  std::vector<PathClass> nic_paths_;
  Rate ports_;
  Packing best_;
  PackingRequest best_request_;
};

/// Between exactly two NVLink islands NCCL insists on two rings, since a tree needs two channels.
bool has_two_nvlink_islands(const HostMap& host) {
  std::vector<int> island(host.gpu_count(), -1);
  for (int gpu = 0; gpu < host.gpu_count(); ++gpu) {
    for (const HostMap::Hop& hop : host.hops[gpu]) {
      if (hop.path == PathClass::nvl) {
        island[gpu] = island[hop.gpu] = island[gpu] < 0 ? gpu : island[gpu];
      }
    }
  }
  std::erase(island, -1);
  return std::set(island.begin(), island.end()).size() == 2;
}

/// One thread block does not fill a fast ring, so NCCL runs two at half the rate.
void split_fast_rings(const GpuPart& gpu, Packing& rings) {
  const std::size_t count = rings.orders.size();
  const bool has_enough = gpu.compute_capability > 80 && rings.rate < gb_per_s(50) && count > 4;
  if (rings.rate < gb_per_s(25) || has_enough || count == most_rings) {
    return;
  }
  for (std::size_t index = 0; index < std::min(count, most_rings - count); ++index) {
    rings.orders.push_back(rings.orders[index]);
    rings.nics.push_back(rings.nics[index]);
  }
  rings.nic_rate = rings.rate *= 0.5;
}

RingSet plan_host(const Group& group, const std::vector<int>& ranks) {
  const HostMap host(group, ranks);
  Packing rings =
      Search(group, host, {.fewest = has_two_nvlink_islands(host) ? 2U : 1U, .most = most_rings})
          .run();
  split_fast_rings(group.fabric().spec().gpu, rings);
  const std::size_t count = rings.orders.size();
  return {std::move(rings),
          Search(group, host, {.chains = true, .fewest = count, .most = count}).run()};
}

}  // namespace

RingSet search_as_nccl(const Group& group) {
  RingSet rings = plan_by_host(group, plan_host);
  if (group.hosts().size() > 1 && group.fabric().spec().gpu.compute_capability >= 90 &&
      rings.rate > gb_per_s(45) && rings.channels < 16) {
    rings.channels *= 2;
  }
  return rings;
}

}  // namespace fabricast
