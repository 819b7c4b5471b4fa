#include "collectives/choice/pipeline.hpp"

#include <algorithm>
#include <bit>

#include "collectives/choice/nccl_tuning.hpp"

namespace fabricast {
namespace {

/// One channel's sizes.
struct ProtocolSizes {
  /// Below this much data, NCCL uses fewer channels.
  Bytes least;
  Bytes ring_chunk;
  /// The least that a GPU passes on at a time.
  Bytes forwarded;
  Bytes tree_chunk;
  double most_slices;
};

ProtocolSizes sizes_of(Protocol protocol) {
  // The flag protocols forward as their threads go, so a "chunk" of a tree is one pass of them.
  constexpr Bytes ll128_pass = bytes(38400);
  switch (protocol) {
    case Protocol::ll:
      return {kib(4), kib(32), kib(4), kib(4), 1};
    case Protocol::ll128:
      return {kib(5), kib(562.5), ll128_pass, ll128_pass, 1};
    default:
      return {kib(32), mib(2), kib(32), kib(512), 2};
  }
}

class Cutter {
 public:
  Cutter(const Group& group, const RingSet& rings, Operation operation, Bytes size, Method method)
      : group_(group),
        rings_(rings),
        size_(size),
        sizes_(sizes_of(method.protocol)),
        ideal_(group.wires_only()),
        pipeline_{method,
                  {.operation = operation,
                   .ranks = group.ranks(),
                   .buffer = {0, static_cast<std::int64_t>(in_bytes(size))}}} {
    sizes_.least *= rings.threads / 512.0;
  }

  Pipeline cut() && {
    const Operation operation = pipeline_.job.operation;
    switch (pipeline_.method.algorithm) {
      case Algorithm::automatic:
      case Algorithm::ring:
        operation == Operation::broadcast || operation == Operation::reduce ? cut_trees()
                                                                            : cut_rings();
        break;
      case Algorithm::tree:
        cut_trees();
        break;
      case Algorithm::nvls:
      case Algorithm::in_switch:
        cut_in_switch();
        break;
      case Algorithm::multimem:
        use_direct(Carrier::switch_reduced, Carrier::multicast);
        break;
      case Algorithm::pat:
        use_channels(rings_.channels, sizes_.least);
        pipeline_.make_schedule = pat_schedule;
        break;
      case Algorithm::one_shot:
        pipeline_.make_schedule = one_shot_schedule;
        break;
      case Algorithm::two_shot:
        use_direct(Carrier::pulled, Carrier::pulled);
        break;
      case Algorithm::direct:
        is_exchange(operation) ? cut_exchange() : cut_direct();
        break;
      case Algorithm::halving_doubling:
      case Algorithm::hierarchical:
        cut_nested();
        break;
    }
    return std::move(pipeline_);
  }

 private:
  void use_channels(int available, Bytes least) {
    pipeline_.job.channels =
        ideal_ ? available
               : given_work(static_cast<int>(std::clamp<double>(size_ / least, 1, available)));
  }

  /// From 2.23 NCCL hands out work in cells of 32 KiB of traffic. Each channel gets its share
  /// rounded up to whole cells, which can leave the last ones without any.
  [[nodiscard]] int given_work(int channels) const {
    if (group_.version() < Version{2, 23}) {
      return channels;
    }
    const double traffic = (pipeline_.job.operation == Operation::all_reduce ? 2 : 1) *
                           (pipeline_.method.protocol == Protocol::ll ? 4 : 1);
    const double cells = std::max(1.0, size_ * traffic / kib(32));
    return static_cast<int>(std::ceil(std::ceil(cells) / std::ceil(cells / channels)));
  }

  /// Wires alone gain nothing from rounds unless data is forwarded along a chain.
  void use_rounds(Bytes channel_share_of_a_round) {
    if (!ideal_) {
      pipeline_.job.rounds =
          std::max(1.0, size_ / (channel_share_of_a_round * pipeline_.job.channels));
    }
  }

  void use_direct(Carrier inbound, Carrier outbound) {
    pipeline_.make_schedule = [=](const Job& job) {
      return direct_schedule(job, inbound, outbound);
    };
  }

  void cut_rings() {
    Job& job = pipeline_.job;
    // Rings that are planned to carry no more than Gen3 PCIe run Simple on half the threads.
    const Protocol protocol = pipeline_.method.protocol;
    const double threads = protocol == Protocol::simple && rings_.total() <= gb_per_s(12) ? 0.5 : 1;
    use_channels(rings_.channels, sizes_.least * (protocol == Protocol::ll ? job.ranks : threads));
    use_rounds(sizes_.ring_chunk * job.ranks);
    if (!ideal_) {
      const Bytes chunk = size_ / (job.rounds * job.channels * job.ranks);
      job.slices = std::clamp(chunk / sizes_.forwarded, 1.0, sizes_.most_slices);
    }
    pipeline_.make_schedule = [rings = rings_.deal(job.channels)](const Job& scaled) {
      return ring_schedule(scaled, rings);
    };
  }

  void cut_trees() {
    Job& job = pipeline_.job;
    use_channels(rings_.channels, sizes_.least);
    const bool all_reduce = job.operation == Operation::all_reduce;
    // In an all-reduce, half of the threads work in each direction.
    const double pass = pipeline_.method.protocol == Protocol::simple ? 1 : 0.5;
    // Back-to-back calls overlap along a chain, which has the effect of finer chunks.
    use_rounds(all_reduce
                   ? sizes_.tree_chunk * pass
                   : std::clamp(size_ / (16 * job.channels), sizes_.forwarded, sizes_.tree_chunk));
    if (ideal_) {
      constexpr double finest_rounds = 16384;
      job.rounds = std::clamp(std::floor(size_ / kib(job.channels)), 1.0, finest_rounds);
    }
    std::vector<int> host_of_rank(job.ranks);
    for (int rank = 0; rank < job.ranks; ++rank) {
      host_of_rank[rank] = group_.host_of(rank);
    }
    std::vector<Tree> trees;
    for (const Ring& ring : (all_reduce ? rings_.chains : rings_).deal(job.channels)) {
      for (Tree& tree : all_reduce ? double_binary_trees(ring, host_of_rank)
                                   : std::vector{chain_along(ring, job.operation)}) {
        trees.push_back(std::move(tree));
      }
    }
    pipeline_.rounds_to_fill = (all_reduce ? 2 : 1) * depth_of(trees.front()) + 2;
    pipeline_.make_schedule = [trees = std::move(trees)](const Job& scaled) {
      return tree_schedule(scaled, trees);
    };
  }

  void cut_in_switch() {
    const bool blackwell = group_.fabric().spec().gpu.compute_capability >= 100;
    const std::size_t count = group_.hosts().size();
    const bool wide = count == 2 || (count > 2 && group_.version() < Version{2, 30});
    const int channels = !blackwell ? 16 : wide ? 32 : 24;
    const int owners = group_.hosts().size() == 1 ? group_.ranks() : nvls_heads(group_);
    const double n = owners;
    pipeline_.job.channels = group_.settings().channels.value_or(channels);
    // NCCL shrinks the chunk until there are enough rounds to overlap.
    Bytes chunk = kib(128);
    for (const double wanted_rounds : {32, 8, 2}) {
      if (size_ < chunk * (wanted_rounds * channels * n)) {
        chunk *= 0.5;
      }
    }
    use_rounds(chunk * n);
    if (ideal_) {
      pipeline_.job.rounds = std::clamp(std::floor(size_ / kib(n)), 1.0, 1024.0);
    }
    pipeline_.rounds_to_fill = 3;
    if (group_.hosts().size() == 1) {
      use_direct(Carrier::switch_reduced, Carrier::multicast);
      return;
    }
    pipeline_.rounds_to_fill += 2 * static_cast<int>(std::bit_width(group_.hosts().size() - 1));
    std::vector<std::vector<int>> hosts = group_.hosts();
    for (std::vector<int>& host : hosts) {
      std::ranges::stable_partition(host, [&](int rank) { return group_.leads_nic(rank); });
    }
    pipeline_.make_schedule = [hosts = std::move(hosts), owners](const Job& job) {
      return switch_tree_schedule(job, hosts, owners);
    };
  }

  void cut_direct() {
    use_channels(rings_.channels, sizes_.least);
    use_rounds(sizes_.ring_chunk);
    pipeline_.rounds_to_fill = 3;
    use_direct(Carrier::pushed, Carrier::pushed);
  }

  void cut_nested() {
    use_channels(rings_.channels, sizes_.least);
    if (pipeline_.method.algorithm == Algorithm::hierarchical) {
      pipeline_.make_schedule = [islands = group_.islands()](const Job& job) {
        return hierarchical_schedule(job, islands);
      };
      return;
    }
    pipeline_.make_schedule = [order = rings_.orders.front()](const Job& job) {
      return halving_doubling_schedule(job, order);
    };
  }

  void cut_exchange() {
    const bool nvlink = rings_.farthest <= PathClass::nvb && group_.hosts().size() == 1;
    const int peers = pipeline_.job.operation == Operation::all_to_all ? group_.ranks() : 1;
    const auto available =
        static_cast<double>(std::bit_ceil(std::max(2U, static_cast<unsigned>(rings_.channels))));
    const double each_peer = std::clamp(size_ / kib(64) / peers, 1.0, nvlink ? available : 2);
    pipeline_.job.channels = static_cast<int>(std::min(available, std::ceil(each_peer) * peers));
    use_rounds(kib(nvlink ? 512 : 128) * std::max(1.0, peers / available));
    pipeline_.make_schedule = exchange_schedule;
  }

  const Group& group_;
  const RingSet& rings_;
  Bytes size_;
  ProtocolSizes sizes_;
  bool ideal_;
  Pipeline pipeline_;
};

}  // namespace

Pipeline make_pipeline(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                       Method method) {
  return Cutter(group, rings, operation, size, method).cut();
}

}  // namespace fabricast
