#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "collectives/choice/nccl_search.hpp"
#include "collectives/choice/nccl_tuning.hpp"
#include "collectives/choice/planning_rates.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

PathClass p2p_limit(const Group& group, std::size_t gpus) {
  return group.has_cpu_of(CpuVendor::amd) && (gpus <= 2 || group.version() < Version{2, 23})
             ? PathClass::sys
             : PathClass::pxb;
}

/// If each has a NIC under its own switches that is planned strictly faster than the way between.
bool prefers_nics(const Group& group, int rank, int other) {
  if (group.version() < Version{2, 14} || group.path(rank, other) <= PathClass::nvb) {
    return false;
  }
  const Rate between = planned_hop(group, rank, other).rate();
  return std::ranges::all_of(std::array{rank, other}, [&](int each) {
    const int nic = group.own_nic(each);
    return group.path_to_nic(each, nic) <= PathClass::pxb &&
           planned_exit(group, each, nic).rate() > between;
  });
}

Choice choose_forced(const Group& group, const RingSet& rings, Algorithm algorithm) {
  Choice choice{{{algorithm}}, "The settings ask for this algorithm."};
  if (algorithm != Algorithm::direct && algorithm != Algorithm::halving_doubling &&
      algorithm != Algorithm::hierarchical) {
    return choice;
  }
  choice.warnings.add(
      fmt::format("{} is a what-if with NCCL's costs: stock NCCL has no such algorithm",
                  algorithm_names(algorithm)));
  if (group.settings().protocol != Protocol::automatic) {
    choice.methods.front().protocol = group.settings().protocol;
    return choice;
  }
  choice.methods.push_back({algorithm, Protocol::ll});
  if (can_use_ll128(group, rings)) {
    choice.methods.push_back({algorithm, Protocol::ll128});
  }
  return choice;
}

bool can_use_symmetric_kernels(const Group& group) {
  return group.version() >= Version{2, 27} && group.hosts().size() == 1 && !group.has_amd_gpus() &&
         (group.version() < Version{2, 29} ? group.every_pair_has_peer_access()
                                           : group.every_pair_has_nvlink());
}

/// By the estimates of sym_kernels.cc, in microseconds and GiB/s.
Choice choose_symmetric(const Group& group, Operation operation, Bytes size) {
  // What a byte costs in LL, with its flags and their handling. This one figure is assumed.
  constexpr double ll_weight = 9;
  const bool blackwell = group.fabric().spec().gpu.compute_capability >= 100;
  const auto estimate = [&](double latency, double weight, double rate) {
    return latency + weight * (size / gib(rate)) * 1e6;
  };
  const int n = group.ranks();
  const double plain = blackwell ? 600 : 320;
  const double latency = blackwell ? 19.5 : 7.8;
  std::vector<std::pair<double, Algorithm>> estimates{
      {estimate(latency, bus_factor(operation, n), plain), Algorithm::two_shot}};
  if (operation == Operation::all_reduce) {
    estimates.emplace_back(estimate(blackwell ? 11 : 4.5, ll_weight * n, plain),
                           Algorithm::one_shot);
  }
  if (n > 2 && group.settings().nvls && can_use_nvls(group, operation)) {
    estimates.emplace_back(estimate(latency, 1 + 1.0 / n, blackwell ? 1000 : 480),
                           Algorithm::multimem);
  }
  return {{{.algorithm = std::ranges::min(estimates).second, .pushes = true}},
          "NCCL takes the symmetric-memory kernel with its lowest estimate."};
}

Choice choose_by_estimates(const Group& group, const RingSet& rings, Operation operation,
                           Bytes size, Algorithm wanted) {
  const std::vector<NcclEstimate> estimates = nccl_estimates(group, rings, operation, size, wanted);
  Choice choice{{{estimates.front().algorithm, estimates.front().protocol}},
                "NCCL takes the lowest of its own estimates:"};
  for (const NcclEstimate& estimate : estimates) {
    choice.reason += fmt::format(" {} {} {}{}", algorithm_names(estimate.algorithm),
                                 protocol_names(estimate.protocol), to_text(estimate.time),
                                 &estimate == &estimates.back() ? '.' : ',');
  }
  return choice;
}

Choice choose_as_nccl(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                      Algorithm wanted) {
  if (is_exchange(operation)) {
    const Bytes each = operation == Operation::all_to_all ? size / group.ranks() : size;
    const bool ll = each <= kib(16) && group.settings().protocol != Protocol::simple;
    return {{{Algorithm::direct, ll ? Protocol::ll : Protocol::simple}},
            "Sends go straight to each peer; NCCL uses LL for up to 16 KiB each."};
  }
  if (wanted != Algorithm::automatic && wanted != Algorithm::ring && wanted != Algorithm::tree) {
    return choose_forced(group, rings, wanted);
  }
  if (!group.settings().symmetric_memory || !has_symmetric_kernel(operation)) {
    return choose_by_estimates(group, rings, operation, size, wanted);
  }
  if (wanted == Algorithm::automatic && can_use_symmetric_kernels(group)) {
    return choose_symmetric(group, operation, size);
  }
  Choice choice = choose_by_estimates(group, rings, operation, size, wanted);
  choice.warnings.add(
      "collectives.symmetric_memory has no effect here: it needs algorithm = \"auto\", NCCL 2.27 "
      "or "
      "later, and NVLink between every pair (before 2.29, peer access)");
  return choice;
}

}  // namespace

CollectiveLibrary nccl_library() {
  return {p2p_limit, prefers_nics, search_as_nccl, choose_as_nccl};
}

}  // namespace fabricast
