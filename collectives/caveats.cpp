#include "collectives/caveats.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

namespace fabricast {
namespace {

std::string collapse_warning(const FabricSpec& spec) {
  const bool has_figure = std::ranges::any_of(spec.switches, [](const SwitchSpec& chip) {
    return chip.part && chip.part->collapsed_bandwidth > Rate();
  });
  return fmt::format(
      "on {}, GPUs behind one uplink write to several remote root ports; that pattern has "
      "collapsed to a tenth of the link's rate or less on real hardware. To simulate it, set "
      "pcie.collapse=true{}",
      spec.id, has_figure ? "" : " and the switch model's collapsed_bandwidth");
}

/// A switch chip that carries the traffic of eight or more of the group's GPUs.
const SwitchPart* crowded_switch(const Group& group, const RingSet& rings) {
  constexpr int unmeasured_radix = 8;
  if (rings.farthest <= PathClass::nvb) {
    return nullptr;
  }
  const Fabric& fabric = group.fabric();
  std::map<int, int> gpus_below;
  for (const int rank : group.hosts().front()) {
    const int parent = fabric.gpu_node(group.gpus()[rank]).parent;
    if (parent >= 0 && fabric.nodes()[parent].kind == NodeKind::pcie_switch &&
        ++gpus_below[parent] == unmeasured_radix) {
      const std::optional<SwitchPart>& part =
          fabric.spec().switches[fabric.nodes()[parent].index].part;
      return part ? &*part : nullptr;
    }
  }
  return nullptr;
}

void warn_of_nics_in_server(const Group& group, Warnings& warnings) {
  const Fabric& fabric = group.fabric();
  const std::vector<std::vector<int>>& hosts = group.hosts();
  if (hosts.size() == 1 || fabric.server_of(group.gpus()[hosts[0].front()]) !=
                               fabric.server_of(group.gpus()[hosts[1].front()])) {
    return;
  }
  const bool doubtful = group.version() >= Version{2, 30} && group.version() < Version{2, 32};
  warnings.add(fmt::format(
      "NCCL joins the GPUs inside one server of {} through its NICs, which needs them on one "
      "network{}; collectives.nics_in_server=false simulates NCCL_NET_DISABLE_INTRA=1",
      fabric.spec().id,
      doubtful ? " (2.30.3 to 2.31 plan so, but appear to connect through host memory)" : ""));
}

}  // namespace

void add_caveats(const Group& group, const RingSet& rings, CollectiveResult& result) {
  const FabricSpec& spec = group.fabric().spec();
  if (result.collapse_risk) {
    result.warnings.add(collapse_warning(spec));
  }
  if (const SwitchPart* chip = crowded_switch(group, rings)) {
    result.warnings.add(
        fmt::format("no public measurement of eight GPUs on one {} switch is known, "
                    "so these results extrapolate",
                    chip->id));
  }
  result.warnings.add(spec.warnings);
  warn_of_nics_in_server(group, result.warnings);
  if (spec.gpu_assumed && !group.wires_only()) {
    result.warnings.add(
        fmt::format("{} names no GPU, so library costs are those of {}; set `gpu`, "
                    "or collectives.library = \"ideal\"",
                    spec.id, spec.gpu.id));
  }
}

}  // namespace fabricast
