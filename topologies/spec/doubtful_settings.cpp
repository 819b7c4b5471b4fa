#include "topologies/spec/doubtful_settings.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

namespace fabricast {

void warn_of_nic_lanes(const std::vector<SpareLanes>& spare, FabricSpec& spec) {
  constexpr int nic_lanes = 16;
  const int count = spec.cluster.nics;
  std::map<std::string, int> needed;
  for (const SwitchSpec& chip : spec.switches) {
    needed[chip.name] = chip.part && chip.part->nic ? -nic_lanes : 0;
  }
  for (int nic = 0; nic < count; ++nic) {
    const int places = std::min(count, spec.gpu_count);
    const SpareLanes& slot = spare[(nic % places * spec.gpu_count + places - 1) / places];
    needed[slot.device] += nic_lanes;
    if (slot.lanes && needed[slot.device] > *slot.lanes) {
      spec.warnings.add(fmt::format(
          "{} of {} has {} spare lanes, too few for its share of {} x16 NICs; they are simulated "
          "all the same, so lower cluster.nics or choose a larger model",
          slot.device, spec.id, std::max<std::int64_t>(*slot.lanes, 0), count));
      return;
    }
  }
}

void warn_of_nccl_version(FabricSpec& spec) {
  constexpr Version oldest{2, 18};
  constexpr Version newest{2, 32};
  const Version version = spec.collectives.version.value_or(newest);
  if (Version{version.major, version.minor} > newest) {
    spec.warnings.add(
        fmt::format("collectives.version {} is beyond NCCL {}, the newest release that is "
                    "modelled, and gets its rules",
                    to_text(version), to_text(newest)));
  } else if (version < oldest) {
    spec.warnings.add(
        fmt::format("collectives.version {} is before NCCL {}, the oldest release that is "
                    "modelled, and gets its rules less the features that came later",
                    to_text(version), to_text(oldest)));
  }
}

}  // namespace fabricast
