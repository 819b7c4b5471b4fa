#include "collectives/choice/choice.hpp"

#include <fmt/core.h>

#include "collectives/choice/nccl_tuning.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

Choice ask_library(const Group& group, const RingSet& rings, Operation operation, Bytes size,
                   Algorithm wanted) {
  const CollectiveLibrary& library = group.library();
  if (library.own_all_reduce != nullptr && operation == Operation::all_reduce &&
      wanted == Algorithm::automatic) {
    if (std::optional<Choice> own = library.own_all_reduce(group, rings, size)) {
      return std::move(*own);
    }
  }
  return library.choose(group, rings, operation, size, wanted);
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

bool has_symmetric_kernel(Operation operation) {
  return operation == Operation::all_reduce || operation == Operation::all_gather ||
         operation == Operation::reduce_scatter;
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
    case Algorithm::pat:
      return operation == Operation::all_gather || operation == Operation::reduce_scatter;
    default:
      return operation == Operation::all_reduce;
  }
}

std::string obstacle_to(Algorithm algorithm, const Group& group, Operation operation) {
  if (algorithm == Algorithm::nvls && !can_use_nvls(group, operation)) {
    return "it needs Hopper or later GPUs in one NVSwitch domain, or for all_reduce the same "
           "number of them, above two, in each";
  }
  if (algorithm == Algorithm::multimem &&
      (group.hosts().size() > 1 || !can_use_nvls(group, operation))) {
    return "it needs Hopper or later GPUs in one NVSwitch domain";
  }
  if (algorithm == Algorithm::pat && std::ssize(group.hosts()) < group.ranks()) {
    return "it needs one GPU in each server";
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
  Choice choice = ask_library(group, rings, operation, size, wanted);
  if (wanted == Algorithm::in_switch && !can_use_nvls(group, operation)) {
    choice.warnings.add(
        "in-switch is a what-if: stock NCCL does not reduce or multicast in a PCIe switch");
  }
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
  if (method.protocol == Protocol::ll128 &&
      !can_use_ll128(group, method.algorithm == Algorithm::tree ? rings.chains : rings)) {
    choice.warnings.add(
        "NCCL keeps LL128 off without NVLink and GPUDirect, where it can corrupt data");
  }
  return choice;
}

}  // namespace fabricast
