#include "collectives/choice/nccl_tuning.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "collectives/choice/choice.hpp"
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
using ByHosts = std::array<ByGeneration, 3>;
constexpr ByGeneration ll_ceilings{39, 87.7, 141, 282};
/// On two hosts and on more, LL goes by the CPU.
constexpr std::array intel_ll_ceilings{39.0, 20.4};
constexpr std::array amd_ll_ceilings{22.5, 19.0};
// These are for each planned channel.
constexpr ByGeneration ring_ll128_ceilings{20, 20, 36.7, 40};
constexpr ByHosts tree_ll128_ceilings{
    {{20, 20, 36.7, 55.6}, {20, 20, 36.7, 31.67}, {20, 20, 29, 20}}};
constexpr ByHosts tree_ceilings{
    {{26.5, 24, 38.7, 70}, {18.5, 23.6, 41.4, 42.8}, {10, 17.8, 36, 24}}};
constexpr ByHosts nvls_tree_ceilings{{{}, {0, 0, 57.7, 96}, {0, 0, 45.5, 80}}};

/// How far NCCL derates trees, for each protocol and each doubling of the size from 64 bytes.
constexpr std::array<std::array<double, 23>, 3> tree_derating{
    {{1, 1, 1, 1, .9, .8, .7, .7, .7, .7, .6, .5, .4, .4, .5, .6, .7, .8, .9, 1, 1, 1, 1},
     {1, 1, 1, 1, 1, .9, .8, .8, .8, .7, .6, .6, .6, .6, .6, .6, .8, .9, .9, .9, .9, 1, 1},
     {.9, .9, .9, .9, .9, .9, .9, .8, .7, .6, .6, .5, .5, .5, .5, .6, .7, .8, .7, .7, .8, .9, .9}}};

class Tuning {
 public:
  Tuning(const Group& group, const RingSet& rings, Operation operation, Bytes size)
      : group_(group),
        rings_(rings),
        gpu_(group.fabric().spec().gpu),
        operation_(operation),
        kilobytes_(in_bytes(size) / 1e3),
        ranks_(group.ranks()),
        hosts_(static_cast<double>(group.hosts().size())),
        tree_depth_(std::floor(std::log2(hosts_))),
        planned_(static_cast<double>(rings.orders.size())),
        by_hosts_(std::min<std::size_t>(group.hosts().size(), 3) - 1),
        generation_(gpu_.compute_capability >= 100  ? blackwell
                    : gpu_.compute_capability >= 90 ? hopper
                    : gpu_.compute_capability >= 80 ? 1
                                                    : 0) {}

  [[nodiscard]] double ring(Protocol protocol) const {
    const double total = total_of(rings_);
    const ByProtocol bus{std::min(ll_ceiling(), total / 2),
                         std::min(0.92 * total, planned_ * ring_ll128_ceiling()), total};
    return ring_latency(protocol) +
           kilobytes_ * bus_factor(operation_, group_.ranks()) / bus[index_of(protocol)];
  }

  [[nodiscard]] double tree(Protocol protocol) const {
    const std::size_t p = index_of(protocol);
    const Packing& chains = rings_.chains;
    const double simple = std::min(0.92 * total_of(chains), planned_ * ceiling_of(tree_ceilings));
    const ByProtocol bus{std::min(ll_ceiling(), simple / 3.8),
                         std::min(simple * (hosts_ == 1 ? 7.0 / 9 : 120.0 / 128),
                                  planned_ * ceiling_of(tree_ll128_ceilings)),
                         simple};
    const bool slow_simple = protocol == Protocol::simple && group_.version() < Version{2, 23};
    const double inside = slow_simple ? 28 : inside_host(tree_latencies, chains)[p];
    const double latency = tree_latencies.base[p] + 2 * ((ranks_ / hosts_ - 1) * inside +
                                                         tree_depth_ * tree_latencies.network[p]);
    return latency +
           kilobytes_ / (bus[p] / 2 * derating(protocol) * (chains.one_gpu_at_nic ? 0.85 : 1));
  }

  /// Each head sums one share in the switch. All shares cross every GPU's port, and its own twice.
  [[nodiscard]] double nvls() const {
    const double heads = hosts_ == 1 ? ranks_ : nvls_heads(group_);
    const Rate port = planned_nvlink_rate(gpu_) * group_.fabric().spec().nvlink.links / (heads + 1);
    const double efficiency = 2 * (generation_ == blackwell ? 0.74 : 0.85) * (heads - 1) / heads;
    const double bus_kilobytes = kilobytes_ * bus_factor(operation_, group_.ranks());
    if (hosts_ == 1) {
      return nvls_latency + bus_kilobytes / (heads * efficiency * candidate_within(port));
    }
    const int first = group_.hosts().front().front();
    const Rate nic = planned_entry(group_, first, group_.own_nic(first)).rate();
    const double each =
        std::min({efficiency * candidate_within(std::min(port, nic)),
                  candidate_within(nic) * (hosts_ == 2 ? 2 : 1), nvls_tree_ceiling()});
    const bool derated = generation_ == blackwell && !group_.has_cpu_of(CpuVendor::arm);
    return nvls_latency + 2 * tree_depth_ * (group_.version() < Version{2, 28, 9} ? 14 : 20.9) +
           bus_kilobytes / (heads * each * (derated ? derating(Protocol::simple) : 1));
  }

  [[nodiscard]] double pat() const {
    return 8 + 4 * tree_depth_ + 2.8 * ranks_ + kilobytes_ / (0.75 * total_of(rings_.chains));
  }

 private:
  static constexpr std::size_t hopper = 2;
  static constexpr std::size_t blackwell = 3;

  static std::size_t index_of(Protocol protocol) {
    return static_cast<std::size_t>(protocol) - static_cast<std::size_t>(Protocol::ll);
  }

  static const ByProtocol& inside_host(const Latencies& latencies, const Packing& ways) {
    return ways.farthest == PathClass::nvl ? latencies.nvlink : latencies.pcie;
  }

  [[nodiscard]] double total_of(const Packing& ways) const {
    return in_gb_s(hosts_ <= 2 ? ways.rate : ways.nic_rate) * planned_;
  }

  [[nodiscard]] double candidate_within(Rate limit) const {
    const std::vector<Rate> rates = candidate_rates(gpu_, hosts_ > 1);
    const auto fitting = std::ranges::find_if(rates, [&](Rate rate) { return rate <= limit; });
    return in_gb_s(fitting != rates.end() ? *fitting : rates.back());
  }

  [[nodiscard]] double ring_latency(Protocol protocol) const {
    const std::size_t p = index_of(protocol);
    const bool simple = protocol == Protocol::simple;
    if (operation_ == Operation::broadcast || operation_ == Operation::reduce) {
      const Latencies& table = simple && !rings_.identical ? tree_latencies : ring_latencies;
      const double hop = (hosts_ > 1 ? table.network : inside_host(table, rings_))[p];
      return ring_latencies.base[p] + hop * (rings_.identical ? 1 : ranks_);
    }
    // Across hosts, every step of a ring keeps a proxy thread busy.
    const double proxy = hosts_ == 1 ? 0 : group_.has_cpu_of(CpuVendor::amd) ? 2 : 1;
    const double inside =
        std::max(inside_host(ring_latencies, rings_)[p], proxy * (simple ? 3 : 1));
    const double between = (ranks_ == hosts_ ? tree_latencies : ring_latencies).network[p];
    const double lap = (ranks_ - hosts_) * inside + (hosts_ - 1) * between;
    if (operation_ != Operation::all_reduce) {
      return ring_latencies.base[p] + lap;
    }
    const bool plateau = simple && hosts_ > 1 && kilobytes_ >= 0.064 * rings_.channels * ranks_;
    return (ring_latencies.base[p] + 2 * lap) * (!plateau ? 1 : generation_ == 0 ? 1.9 : 1.4);
  }

  [[nodiscard]] double derating(Protocol protocol) const {
    const auto& factors = tree_derating[index_of(protocol)];
    const auto doublings =
        static_cast<std::size_t>(std::log2(std::max(1.0, std::round(kilobytes_ * 1e3) / 64)));
    return doublings < factors.size() ? factors[doublings] : 1;
  }

  [[nodiscard]] double ll_ceiling() const {
    const auto& across = group_.has_cpu_of(CpuVendor::amd) ? amd_ll_ceilings : intel_ll_ceilings;
    return hosts_ == 1 ? ll_ceilings[generation_] : across[by_hosts_ - 1];
  }

  /// Blackwell's first ceilings were Hopper's, doubled.
  [[nodiscard]] double ceiling_of(const ByHosts& ceilings) const {
    const bool doubled = generation_ == blackwell && group_.version() < Version{2, 28};
    return doubled ? 2 * ceilings[by_hosts_][hopper] : ceilings[by_hosts_][generation_];
  }

  [[nodiscard]] double ring_ll128_ceiling() const {
    if (generation_ == blackwell && group_.version() < Version{2, 30}) {
      return group_.version() < Version{2, 29} ? 73.4 : 34.5;
    }
    return ring_ll128_ceilings[generation_];
  }

  [[nodiscard]] double nvls_tree_ceiling() const {
    if (group_.version() < Version{2, 28}) {
      return ceiling_of(tree_ceilings);
    }
    const bool early = generation_ == blackwell && hosts_ > 2 && group_.version() < Version{2, 30};
    return early ? 43 : ceiling_of(nvls_tree_ceilings);
  }

  const Group& group_;
  const RingSet& rings_;
  const GpuPart& gpu_;
  Operation operation_;
  double kilobytes_;
  double ranks_;
  double hosts_;
  double tree_depth_;
  /// The number of rings, and of chains.
  double planned_;
  std::size_t by_hosts_;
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

bool can_use_ll128(const Group& group, const Packing& ways) {
  const int capability = group.fabric().spec().gpu.compute_capability;
  return capability >= 70 && ways.farthest <= PathClass::nvb &&
         ways.farthest_nic <= (capability >= 90 ? PathClass::pxn : PathClass::pxb);
}

int nvls_heads(const Group& group) {
  return static_cast<int>(std::ranges::count_if(group.hosts().front(),
                                                [&](int rank) { return group.leads_nic(rank); }));
}

std::vector<NcclEstimate> nccl_estimates(const Group& group, const RingSet& rings,
                                         Operation operation, Bytes size, Algorithm wanted) {
  const Tuning tuning(group, rings, operation, size);
  const Protocol forced = group.settings().protocol;
  const bool all_reduce = operation == Operation::all_reduce;
  const bool one_host = group.hosts().size() == 1;
  const auto permits = [&](Algorithm algorithm, Protocol protocol, const Packing& ways) {
    return (wanted == Algorithm::automatic || wanted == algorithm) &&
           (forced == Protocol::automatic
                ? protocol != Protocol::ll128 || can_use_ll128(group, ways)
                : protocol == forced);
  };
  std::vector<NcclEstimate> estimates;
  for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple}) {
    if (all_reduce && permits(Algorithm::tree, protocol, rings.chains)) {
      estimates.push_back({Algorithm::tree, protocol, microseconds(tuning.tree(protocol))});
    }
    if (permits(Algorithm::ring, protocol, rings)) {
      estimates.push_back({Algorithm::ring, protocol, microseconds(tuning.ring(protocol))});
    }
  }
  if (all_reduce && permits(Algorithm::nvls, Protocol::simple, rings) && group.settings().nvls &&
      can_use_nvls(group, operation) && group.version() >= Version{2, one_host ? 17 : 18} &&
      (one_host ? group.ranks() > 2 : nvls_heads(group) > 1)) {
    estimates.push_back({Algorithm::nvls, Protocol::simple, microseconds(tuning.nvls())});
  }
  if (implements(Algorithm::pat, operation) && permits(Algorithm::pat, Protocol::simple, rings) &&
      std::ssize(group.hosts()) == group.ranks() && group.version() >= Version{2, 23}) {
    estimates.push_back({Algorithm::pat, Protocol::simple, microseconds(tuning.pat())});
  }
  std::ranges::stable_sort(estimates, {}, &NcclEstimate::time);
  return estimates;
}

}  // namespace fabricast
