#pragma once

#include <string>
#include <vector>

#include "collectives/communicator.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::testing {

using Overrides = std::vector<std::string>;

inline Fabric preset(const std::string& name, const Overrides& overrides = {}) {
  return Fabric(load_fabric_spec({.fabric = name, .overrides = overrides}));
}

/// Of all GPUs unless some are listed.
inline Communicator communicator_of(const Fabric& fabric, const GpuList& gpus = {}) {
  return {
      fabric, {gpus.empty() ? first_gpus(fabric.gpu_count()) : gpus}, fabric.spec().collectives};
}

inline CollectiveResult run(const Fabric& fabric, Operation operation, Bytes size,
                            const GpuList& gpus = {}) {
  return communicator_of(fabric, gpus).run(operation, size);
}

/// In GB/s, for a message large enough to hide every latency.
inline double bus_bandwidth(const Fabric& fabric, Operation operation, const GpuList& gpus = {}) {
  const int ranks = gpus.empty() ? fabric.gpu_count() : static_cast<int>(gpus.size());
  return in_gb_s(gib(4) / run(fabric, operation, gib(4), gpus).time) * bus_factor(operation, ranks);
}

/// How long the busiest resource needs at its full rate.
inline Duration wire_time(const Fabric& fabric, const CollectiveResult& result, Bytes size) {
  const Usage& busiest = result.load.front();
  return size * busiest.weight / fabric.resources()[busiest.resource].capacity;
}

}  // namespace fabricast::testing
