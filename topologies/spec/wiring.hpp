#pragma once

#include "base/value.hpp"
#include "topologies/spec/fabric_spec.hpp"

// The parts of a fabric file that say what is plugged into what.
namespace fabricast {

/// What the links leave free on the CPU or switch chip above a GPU.
struct SpareLanes {
  std::string device;
  /// Empty for no limit.
  std::optional<std::int64_t> lanes;
};

/// Reads and checks [[cpu]], [[switch]] and [[link]], and counts the GPUs. Needs `spec.gpu`.
/// Returns an entry for each GPU.
std::vector<SpareLanes> read_wiring(const Value& document, FabricSpec& spec);

int read_pcie_generation(const Value& value);

/// Reads and checks an [nvlink] table for a server of `gpu_count` such GPUs.
NvlinkSpec read_nvlink(const Value& table, const GpuPart& gpu, int gpu_count);

}  // namespace fabricast
