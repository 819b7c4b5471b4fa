#include "collectives/alternatives.hpp"

#include "collectives/choice/choice.hpp"

namespace fabricast {
namespace {

CollectiveResult run_with(const Group& group, const CollectiveSettings& settings,
                          Operation operation, Bytes size) {
  return Communicator(group.fabric(), {group.gpus()}, settings).run(operation, size);
}

}  // namespace

std::vector<Alternative> faster_free_settings(const Communicator& communicator, Operation operation,
                                              Bytes size, Duration time) {
  const Group& group = communicator.group();
  const PcieSpec& pcie = group.fabric().spec().pcie;
  std::vector<Alternative> found;
  if (group.wires_only() || group.ranks() == 1 || group.every_pair_has_nvlink()) {
    return found;
  }
  const auto consider = [&](const char* change, const char* setting, auto apply) {
    CollectiveSettings settings = group.settings();
    apply(settings);
    if (settings != group.settings()) {
      found.push_back({change, setting, run_with(group, settings, operation, size)});
    }
  };
  if (pcie.p2p && communicator.rings().farthest > PathClass::pix) {
    consider("NCCL_P2P_LEVEL=SYS", "collectives.p2p_level=sys",
             [](CollectiveSettings& settings) { settings.p2p_level = P2pLevel::sys; });
  }
  if (communicator.rings().channels < 8) {
    consider("NCCL_MIN_NCHANNELS=8", "collectives.channels=8",
             [](CollectiveSettings& settings) { settings.channels = 8; });
  }
  if (!communicator.rings().found) {
    consider("NCCL_PROTO=LL", "collectives.protocol=ll",
             [](CollectiveSettings& settings) { settings.protocol = Protocol::ll; });
  }
  if (pcie.acs && group.settings().algorithm != Algorithm::in_switch) {
    FabricSpec spec = group.fabric().spec();
    spec.pcie.acs = false;
    const Communicator direct(Fabric(spec, group.fabric().parameters()), {group.gpus()},
                              group.settings());
    found.push_back({"switching ACS off", "pcie.acs=false", direct.run(operation, size)});
  }
  std::erase_if(found, [&](const Alternative& other) { return other.result.time > time * 0.8; });
  return found;
}

std::vector<Alternative> other_algorithms(const Communicator& communicator, Operation operation,
                                          Bytes size) {
  constexpr int most_compared_ranks = 128;
  const Group& group = communicator.group();
  std::vector<Alternative> found;
  if (group.ranks() > most_compared_ranks) {
    return found;
  }
  CollectiveSettings settings = group.settings();
  settings.protocol = Protocol::automatic;
  const bool has_nvls = obstacle_to(Algorithm::nvls, group, operation).empty();
  for (const std::string_view name : algorithm_names.names) {
    settings.algorithm = algorithm_names.parse(name, "");
    if (settings.algorithm != Algorithm::automatic && implements(settings.algorithm, operation) &&
        obstacle_to(settings.algorithm, group, operation).empty() &&
        (!has_nvls || settings.algorithm != Algorithm::in_switch)) {
      found.push_back({std::string(name), "collectives.algorithm=" + std::string(name),
                       run_with(group, settings, operation, size)});
    }
  }
  found.push_back({"wires alone", "collectives.library=ideal",
                   run_with(group, {.library = Library::ideal}, operation, size)});
  return found;
}

}  // namespace fabricast
