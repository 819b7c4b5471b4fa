// AMD's fork of NCCL, after the source of 2.21.5 and the changelog up to 2.30. It differs on an
// xGMI mesh; without one it plans and chooses as NCCL does.
#include <algorithm>

#include <fmt/core.h>

#include "collectives/choice/nccl_search.hpp"
#include "collectives/choice/planning_rates.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

bool is_cdna4(const Group& group) { return group.fabric().spec().gpu.architecture == "cdna4"; }

bool is_on_meshes(const Group& group) {
  const std::size_t width = group.hosts().front().size();
  return group.fabric().spec().nvlink.kind == NvlinkKind::mesh && width > 1 &&
         std::ranges::all_of(group.hosts(), [&](const auto& host) { return host.size() == width; });
}

/// start, start + 1, start - 1, start + 2 and so on, modulo `count`.
std::vector<int> zigzag(int start, int count) {
  std::vector<int> order(count);
  for (int step = 0; step < count; ++step) {
    order[step] = (start + count + (step % 2 == 1 ? (step + 1) / 2 : -step / 2)) % count;
  }
  return order;
}

/// RCCL looks a mesh up in a table of rings that load all links equally, as Walecki's do. Closed
/// through the last GPU, the zigzags through the others and their reverses take each direction of
/// each link twice. Left open, those through an even number of GPUs take it once, and each starts
/// and ends at another GPU, beside its NIC.
RingSet plan_mesh(const Group& group, const std::vector<int>& host) {
  const int n = static_cast<int>(host.size());
  const bool closed = group.hosts().size() == 1;
  const Rate link = planned_hop(group, host[0], host[1]).rate();
  Packing rings{.identical = false};
  for (int start = 0; start < (closed ? n - 1 : n); ++start) {
    std::vector<int> order = zigzag(start, closed ? n - 1 : n);
    if (closed) {
      order.push_back(n - 1);
      rings.orders.emplace_back(order.rbegin(), order.rend());
    }
    rings.orders.push_back(std::move(order));
  }
  rings.rate = rings.nic_rate = closed ? link / 2 : link;
  for (const std::vector<int>& order : rings.orders) {
    std::vector<int>& nics = rings.nics.emplace_back(n, -1);
    for (const int end : {order.front(), order.back()}) {
      nics[end] = closed ? -1 : group.own_nic(host[end]);
    }
  }
  if (!closed) {
    const auto leaders =
        std::ranges::count_if(host, [&](int rank) { return group.leads_nic(rank); });
    const Rate nic = planned_entry(group, host[0], group.own_nic(host[0])).rate();
    rings.rate = rings.nic_rate = std::min(link, nic * (static_cast<double>(leaders) / n));
  }
  return {rings, rings};
}

RingSet plan(const Group& group) {
  if (!is_on_meshes(group)) {
    return search_as_nccl(group);
  }
  RingSet rings = plan_by_host(group, plan_mesh);
  const int n = group.ranks();
  rings.threads = 256;
  rings.channels = group.hosts().size() > 1 ? std::min(64, 4 * rings.channels)
                   : n == 2                 ? 32
                                            : rings.channels * (n == 8 && is_cdna4(group) ? 4 : 2);
  return rings;
}

/// The kernels that take smaller messages off the rings, for eight GPUs.
std::optional<Choice> bypass(const Group& group, Operation operation, Bytes size) {
  const Version version = group.version();
  const bool all_reduce = operation == Operation::all_reduce;
  if (version >= Version{2, 30} && has_symmetric_kernel(operation) &&
      size <= mib(is_cdna4(group) ? 128 : 8)) {
    return Choice{{{all_reduce && size <= kib(256) ? Algorithm::one_shot : Algorithm::two_shot}},
                  "RCCL reads its peers' buffers directly (DDA) at this size."};
  }
  if (version < Version{2, 28, 3} && !is_cdna4(group) && all_reduce && size <= mib(16)) {
    return Choice{{{Algorithm::direct, size < kib(512) ? Protocol::ll : Protocol::simple}},
                  "RCCL runs MSCCL's direct reduce-scatter and all-gather at this size."};
  }
  if (version < Version{2, 28, 3} && !is_cdna4(group) && operation == Operation::all_to_all &&
      size <= kib(512)) {
    return Choice{{{Algorithm::direct, Protocol::ll}}, "RCCL runs MSCCL's all-to-all in LL."};
  }
  if (version >= Version{2, 26} && operation == Operation::all_gather &&
      size <= mib(is_cdna4(group) ? 8 : 4)) {
    return Choice{{{Algorithm::direct, size / 8 <= kib(16) ? Protocol::ll : Protocol::simple}},
                  "RCCL sends to every peer directly at this size."};
  }
  return std::nullopt;
}

/// Later releases set it outright for some operations. Otherwise it is where the estimates meet: LL
/// has 12 us, 0.8 us a hop and 8% of the planned rate, and Simple 17 us, 2.1 us a hop and all of
/// it.
Bytes largest_in_ll(const Group& group, const RingSet& rings, Operation operation) {
  const int n = group.ranks();
  if (group.version() >= Version{2, 26} && operation == Operation::reduce_scatter) {
    return (is_cdna4(group) ? kib(128) : bytes(352128)) * n;
  }
  if (is_cdna4(group) && operation == Operation::all_gather) {
    return bytes(88448) * n;
  }
  if (is_cdna4(group) && operation == Operation::all_reduce && n == 8) {
    return mib(2);
  }
  const int hops = (operation == Operation::all_reduce ? 2 : 1) * (n - 1);
  return rings.total() * microseconds(17 - 12 + (2.1 - 0.8) * hops) /
         (bus_factor(operation, n) * (1 / 0.08 - 1));
}

Choice choose_as_rccl(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                      Algorithm wanted) {
  const bool by_itself = is_on_meshes(group) && group.hosts().size() == 1 &&
                         group.settings().protocol == Protocol::automatic;
  if (by_itself && wanted == Algorithm::automatic && group.ranks() == 8) {
    if (std::optional<Choice> choice = bypass(group, operation, size)) {
      return std::move(*choice);
    }
    if (is_cdna4(group) && operation == Operation::all_reduce && size < kib(16)) {
      return {{{Algorithm::tree, Protocol::ll}}, "RCCL's table has a tree below 16 KiB."};
    }
  }
  if (by_itself && !is_exchange(operation) &&
      (wanted == Algorithm::automatic || wanted == Algorithm::ring)) {
    const Bytes limit = largest_in_ll(group, rings, operation);
    return {{{Algorithm::ring, size <= limit ? Protocol::ll : Protocol::simple}},
            fmt::format("RCCL keeps its rings in LL up to {}.", to_text(limit))};
  }
  return nccl_library().choose(group, rings, operation, size, wanted);
}

}  // namespace

CollectiveLibrary rccl_library() {
  CollectiveLibrary library = nccl_library();
  library.plan = plan;
  library.choose = choose_as_rccl;
  return library;
}

}  // namespace fabricast
