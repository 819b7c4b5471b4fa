#include <fmt/core.h>

#include "collectives/choice/nccl_tuning.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

PathClass p2p_limit(const Group& group) {
  const bool amd = group.cpu() != nullptr && group.cpu()->vendor == CpuVendor::amd;
  return amd && (group.ranks() == 2 || group.version() < Version{2, 23}) ? PathClass::sys
                                                                         : PathClass::pxb;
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

}  // namespace

CollectiveLibrary nccl_library() { return {p2p_limit, search_rings, choose_as_nccl}; }

}  // namespace fabricast
