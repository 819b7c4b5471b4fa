#include "collectives/choice/nccl_tuning.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "collectives/choice/planning_rates.hpp"

// As in NCCL, the figures in this file are microseconds and GB/s.
namespace fabricast {
namespace {

/// LL, LL128, Simple.
using ByProtocol = std::array<double, 3>;
/// Volta, Ampere and Ada, Hopper, Blackwell.
using ByGeneration = std::array<double, 4>;

struct Latencies {
  ByProtocol base;
  ByProtocol nvlink;
  ByProtocol pcie;
  ByProtocol network;
};
constexpr Latencies ring_latencies{{6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {1, 2.5, 5.7}, {2.7, 4, 14}};
constexpr Latencies tree_latencies{{6.8, 14, 8.4}, {0.6, 1.25, 4}, {1, 1.9, 4}, {5, 8.5, 14}};
constexpr double nvls_latency = 25;

/// For one, two and more hosts.
constexpr std::array<ByGeneration, 3> ll_ceilings{
    {{39, 87.7, 141, 282}, {39, 22.5, 45, 90}, {20.4, 19, 35, 70}}};
constexpr ByGeneration ring_ll128_channel_ceilings{20, 20, 36.7, 40};
constexpr ByGeneration tree_ll128_channel_ceilings{20, 20, 36.7, 55.6};
constexpr ByGeneration tree_channel_ceilings{26.5, 24, 38.7, 70};

/// How far NCCL derates trees, for each protocol and each doubling of the size from 64 bytes.
constexpr std::array<std::array<double, 23>, 3> tree_derating{
    {{1, 1, 1, 1, .9, .8, .7, .7, .7, .7, .6, .5, .4, .4, .5, .6, .7, .8, .9, 1, 1, 1, 1},
     {1, 1, 1, 1, 1, .9, .8, .8, .8, .7, .6, .6, .6, .6, .6, .6, .8, .9, .9, .9, .9, 1, 1},
     {.9, .9, .9, .9, .9, .9, .9, .8, .7, .6, .6, .5, .5, .5, .5, .6, .7, .8, .7, .7, .8, .9, .9}}};

class Tuning {
 public:
  Tuning(const Group& group, const RingSet& rings, Operation operation, Bytes size)
      : group_(group),
        gpu_(group.fabric().spec().gpu),
        operation_(operation),
        kilobytes_(in_bytes(size) / 1e3),
        ranks_(group.ranks()),
        hosts_(static_cast<double>(group.hosts().size())),
        total_(in_gb_s(rings.rate) * static_cast<double>(rings.orders.size())),
        planned_rings_(std::max(1, rings.channels / 2)),
        on_nvlink_(rings.farthest == PathClass::nvl),
        generation_(gpu_.compute_capability >= 100  ? 3
                    : gpu_.compute_capability >= 90 ? 2
                    : gpu_.compute_capability >= 80 ? 1
                                                    : 0) {}

  [[nodiscard]] double ring(Protocol protocol) const {
    const std::size_t p = index_of(protocol);
    const ByProtocol bus{std::min(ll_ceiling(), total_ / 2),
                         std::min(0.92 * total_, planned_rings_ * ring_ll128_channel_ceiling()),
                         total_};
    const double laps = operation_ == Operation::all_reduce ? 2 : 1;
    const double inside = std::max((on_nvlink_ ? ring_latencies.nvlink : ring_latencies.pcie)[p],
                                   proxy_overhead() * (protocol == Protocol::simple ? 3 : 1));
    const double latency = ring_latencies.base[p] + laps * (ranks_ - hosts_) * inside +
                           laps * (hosts_ - 1) * ring_latencies.network[p];
    return latency + kilobytes_ * bus_factor(operation_, group_.ranks()) / bus[p];
  }

  [[nodiscard]] double tree(Protocol protocol) const {
    const std::size_t p = index_of(protocol);
    const double simple =
        std::min(0.92 * total_, planned_rings_ * tree_channel_ceilings[generation_]);
    const ByProtocol bus{std::min(ll_ceiling(), simple / 3.8),
                         std::min(simple * (hosts_ == 1 ? 7.0 / 9 : 120.0 / 128),
                                  planned_rings_ * tree_ll128_channel_ceilings[generation_]),
                         simple};
    const auto doublings = static_cast<std::size_t>(std::log2(std::max(1.0, kilobytes_ / 0.064)));
    const double derating = doublings < tree_derating[p].size() ? tree_derating[p][doublings] : 1;
    const bool slow_simple = protocol == Protocol::simple && group_.version() < Version{2, 23};
    const double inside =
        slow_simple ? 28 : (on_nvlink_ ? tree_latencies.nvlink : tree_latencies.pcie)[p];
    const double latency =
        tree_latencies.base[p] + 2 * ((ranks_ / hosts_ - 1) * inside +
                                      std::floor(std::log2(hosts_)) * tree_latencies.network[p]);
    return latency + kilobytes_ / (bus[p] / 2 * derating);
  }

  [[nodiscard]] double nvls() const {
    const double port = in_gb_s(planned_nvlink_rate(gpu_)) * group_.fabric().spec().nvlink.links;
    const double fastest = in_gb_s(candidate_ring_rates(gpu_, false).front());
    const double width = ranks_ / hosts_;
    const double inside =
        width * std::min(port / (width + 1), fastest) * (generation_ == 3 ? 0.74 : 0.85);
    if (hosts_ == 1) {
      return nvls_latency + kilobytes_ / inside;
    }
    // Beyond two hosts, each one in the middle of a tree sends its shards both up and down.
    const double between = total_ / (hosts_ == 2 ? 1 : 2);
    const double hop = tree_latencies.network[index_of(Protocol::simple)];
    return nvls_latency + 2 * std::floor(std::log2(hosts_)) * hop +
           kilobytes_ / std::min(inside, between);
  }

 private:
  static std::size_t index_of(Protocol protocol) {
    return static_cast<std::size_t>(protocol) - static_cast<std::size_t>(Protocol::ll);
  }

  /// Across hosts, every step of a ring keeps a proxy thread busy.
  [[nodiscard]] double proxy_overhead() const {
    const bool amd = group_.cpu() != nullptr && group_.cpu()->vendor == CpuVendor::amd;
    return hosts_ == 1 ? 0 : amd ? 2 : 1;
  }

  [[nodiscard]] double ll_ceiling() const {
    return ll_ceilings[std::min(group_.hosts().size(), ll_ceilings.size()) - 1][generation_];
  }

  [[nodiscard]] double ring_ll128_channel_ceiling() const {
    if (generation_ == 3 && group_.version() < Version{2, 30}) {
      return group_.version() < Version{2, 29} ? 73.4 : 34.5;
    }
    return ring_ll128_channel_ceilings[generation_];
  }

  const Group& group_;
  const GpuPart& gpu_;
  Operation operation_;
  double kilobytes_;
  double ranks_;
  double hosts_;
  double total_;
  double planned_rings_;
  bool on_nvlink_;
  std::size_t generation_;
};

}  // namespace

bool can_use_nvls(const Group& group, Operation operation) {
  const FabricSpec& spec = group.fabric().spec();
  const std::size_t width = group.hosts().front().size();
  const bool even = std::ranges::all_of(
      group.hosts(), [&](const std::vector<int>& host) { return host.size() == width; });
  return spec.nvlink.kind == NvlinkKind::nvswitch && spec.gpu.compute_capability >= 90 &&
         (group.hosts().size() == 1 || (operation == Operation::all_reduce && even && width > 2));
}

bool can_use_ll128(const Group& group, const RingSet& rings) {
  return rings.farthest <= PathClass::nvb && group.fabric().spec().gpu.compute_capability >= 70;
}

std::vector<NcclEstimate> nccl_estimates(const Group& group, const RingSet& rings,
                                         Operation operation, Bytes size, Algorithm wanted) {
  const Tuning tuning(group, rings, operation, size);
  const auto permits = [&](Algorithm algorithm) {
    return (wanted == Algorithm::automatic || wanted == algorithm) &&
           (operation == Operation::all_reduce || algorithm == Algorithm::ring);
  };
  std::vector<NcclEstimate> estimates;
  for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
    const Protocol forced = group.settings().protocol;
    if (forced == Protocol::automatic ? protocol == Protocol::ll128 && !can_use_ll128(group, rings)
                                      : protocol != forced) {
      continue;
    }
    if (permits(Algorithm::ring)) {
      estimates.push_back({Algorithm::ring, protocol, microseconds(tuning.ring(protocol))});
    }
    if (permits(Algorithm::tree)) {
      estimates.push_back({Algorithm::tree, protocol, microseconds(tuning.tree(protocol))});
    }
    if (permits(Algorithm::nvls) && protocol == Protocol::simple && group.settings().nvls &&
        can_use_nvls(group, operation) &&
        group.version() >= Version{2, group.hosts().size() == 1 ? 17 : 18}) {
      estimates.push_back({Algorithm::nvls, protocol, microseconds(tuning.nvls())});
    }
  }
  std::ranges::stable_sort(estimates, {}, &NcclEstimate::time);
  return estimates;
}

}  // namespace fabricast
