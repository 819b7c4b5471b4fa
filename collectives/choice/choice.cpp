#include "collectives/choice/choice.hpp"

#include <fmt/core.h>

#include "collectives/choice/nccl_tuning.hpp"

namespace fabricast {
namespace {

/// vLLM's kernel, which SGLang shares and TensorRT-LLM's resembles.
std::optional<Algorithm> engines_own_all_reduce(const Group& group, Bytes size) {
  const Library library = group.library();
  const int n = group.ranks();
  if (library == Library::nccl || library == Library::ideal || n > 8 || n % 2 != 0) {
    return std::nullopt;
  }
  const bool trtllm = library == Library::trtllm;
  const bool connected =
      n == 2 && !trtllm ? group.every_pair_has_peer_access() : group.every_pair_has_nvlink();
  if (!connected || size >= (trtllm ? bytes(n == 2 ? 16e6 : 8e6) : mib(8))) {
    return std::nullopt;
  }
  return n == 2 || size < kib(n == 4 ? 512 : 256) ? Algorithm::one_shot : Algorithm::two_shot;
}

Choice choose_exchange(const Group& group, Operation operation, Bytes size) {
  const Bytes each = operation == Operation::all_to_all ? size / group.ranks() : size;
  const bool small = each <= kib(16) && group.settings().protocol != Protocol::simple;
  const bool ll = small && group.library() != Library::ideal;
  return {{{Algorithm::direct, ll ? Protocol::ll : Protocol::simple}},
          "Sends go straight to each peer; NCCL uses LL for up to 16 KiB each."};
}

Choice choose_as_nccl(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                      Algorithm wanted) {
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

Choice choose_fastest_on_wires(const Group& group, Operation operation) {
  constexpr int most_direct_ranks = 128;
  Choice choice{.reason =
                    "The ideal library takes the fastest schedule that the hardware can run."};
  for (const Algorithm algorithm :
       {Algorithm::ring, Algorithm::tree, Algorithm::direct, Algorithm::halving_doubling,
        Algorithm::hierarchical, Algorithm::nvls}) {
    if (implements(algorithm, operation) && obstacle_to(algorithm, group, operation).empty() &&
        ((algorithm != Algorithm::direct && algorithm != Algorithm::nvls) ||
         group.ranks() <= most_direct_ranks)) {
      choice.methods.push_back({algorithm, Protocol::simple});
    }
  }
  return choice;
}

Choice choose_forced(const Group& group, const RingSet& rings, Operation operation,
                     Algorithm algorithm) {
  Choice choice{{{algorithm, Protocol::simple}}, "The settings ask for this algorithm."};
  const bool ideal = group.library() == Library::ideal;
  const bool in_no_library = algorithm == Algorithm::direct ||
                             algorithm == Algorithm::halving_doubling ||
                             algorithm == Algorithm::hierarchical;
  if (algorithm == Algorithm::in_switch && !can_use_nvls(group, operation)) {
    choice.warnings.add(
        "in-switch is a what-if: stock NCCL does not reduce or multicast in a PCIe switch");
  }
  if (ideal || !in_no_library) {
    return choice;
  }
  choice.warnings.add(
      fmt::format("{} is a what-if with NCCL's costs: stock NCCL has no such "
                  "algorithm",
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

Choice choose_given(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                    Algorithm wanted) {
  if (is_exchange(operation)) {
    return choose_exchange(group, operation, size);
  }
  const bool ideal = group.library() == Library::ideal;
  if (wanted == Algorithm::automatic) {
    if (ideal) {
      return choose_fastest_on_wires(group, operation);
    }
    const auto own = engines_own_all_reduce(group, size);
    if (own && operation == Operation::all_reduce) {
      return {{{*own, Protocol::simple}},
              fmt::format("{} uses its own all-reduce for this size on these GPUs.",
                          library_names(group.library()))};
    }
  } else if (ideal || (wanted != Algorithm::ring && wanted != Algorithm::tree)) {
    return choose_forced(group, rings, operation, wanted);
  }
  return choose_as_nccl(group, rings, operation, size, wanted);
}

std::string obstacle_to_in_switch(const Group& group, Operation operation) {
  const Fabric& fabric = group.fabric();
  const std::optional<int> node = group.common_switch();
  if (!node) {
    return "it needs all the GPUs on one switch";
  }
  const Node& chip = fabric.nodes()[*node];
  if (chip.kind == NodeKind::nvswitch) {
    return obstacle_to(Algorithm::nvls, group, operation);
  }
  if (!fabric.spec().pcie.p2p || fabric.spec().pcie.acs) {
    return "it needs pcie.p2p = true and pcie.acs = false";
  }
  // A switch with no model is ideal in this respect too.
  const std::optional<SwitchPart>& part = fabric.spec().switches[chip.index].part;
  const bool sums = operation != Operation::all_gather && operation != Operation::broadcast;
  const bool copies = operation != Operation::reduce_scatter && operation != Operation::reduce;
  if (part && ((sums && !part->reduction) || (copies && !part->multicast))) {
    return fmt::format("{} ({}) declares no {}", chip.name, part->id,
                       sums && !part->reduction ? "reduction" : "multicast");
  }
  return "";
}

}  // namespace

bool is_exchange(Operation operation) {
  return operation == Operation::all_to_all || operation == Operation::send_recv ||
         operation == Operation::send;
}

bool implements(Algorithm algorithm, Operation operation) {
  switch (algorithm) {
    case Algorithm::automatic:
    case Algorithm::direct:
      return true;
    case Algorithm::ring:
    case Algorithm::nvls:
    case Algorithm::in_switch:
      return !is_exchange(operation);
    default:
      return operation == Operation::all_reduce;
  }
}

std::string obstacle_to(Algorithm algorithm, const Group& group, Operation operation) {
  if (algorithm == Algorithm::nvls && !can_use_nvls(group, operation)) {
    return "it needs Hopper or later GPUs in one NVSwitch domain, or for all_reduce the same "
           "number of them, above two, in each";
  }
  if (algorithm == Algorithm::in_switch) {
    return obstacle_to_in_switch(group, operation);
  }
  const bool reads_peers = algorithm == Algorithm::one_shot || algorithm == Algorithm::two_shot;
  if (reads_peers && !group.every_pair_has_peer_access()) {
    return "it needs peer access between all the GPUs, inside one server or NVSwitch domain";
  }
  return "";
}

Choice choose(const Group& group, const RingSet& rings, Operation operation, Bytes size) {
  const Algorithm forced = group.settings().algorithm;
  const Algorithm wanted = implements(forced, operation) ? forced : Algorithm::automatic;
  if (const std::string obstacle = obstacle_to(wanted, group, operation); !obstacle.empty()) {
    throw InputError(fmt::format(
        "GPUs {} of {} cannot run the algorithm {}: {}; choose another, "
        "or 'auto'",
        to_text(group.gpus()), group.fabric().spec().id, algorithm_names(wanted), obstacle));
  }
  Choice choice = choose_given(group, rings, operation, size, wanted);
  if (wanted != forced) {
    choice.warnings.add(fmt::format("the algorithm {} has no {}, so the library chooses for that",
                                    algorithm_names(forced), operation_names(operation)));
  }
  const Method& method = choice.methods.front();
  if (const Protocol asked = group.settings().protocol;
      asked != Protocol::automatic && asked != method.protocol) {
    choice.warnings.add(fmt::format("the protocol {} does not apply to {} here, which uses {}",
                                    protocol_names(asked), algorithm_names(method.algorithm),
                                    protocol_names(method.protocol)));
  }
  if (method.protocol == Protocol::ll128 && !can_use_ll128(group, rings)) {
    choice.warnings.add("NCCL keeps LL128 off without NVLink, where it can corrupt data");
  }
  return choice;
}

}  // namespace fabricast
