#pragma once

#include <compare>
#include <string>

namespace fabricast {

enum class NodeKind { gpu, cpu, pcie_switch, nvswitch, nic, network };

/// What a collective, or a whole run, waits for.
struct Bottleneck {
  enum class Kind {
    none,
    // A message too small to keep anything busy.
    launch,
    latency,
    // A resource of the fabric.
    link,
    host_memory,
    root_complex,
    // The thread blocks that copy a GPU's data, to a peer or out of host memory.
    channels,
    staging_channels,
    // Not the fabric.
    kernels,
    gpu_compute,
    gpu_memory,
    engine_overhead
  };
  struct Device {
    std::string name;
    NodeKind kind = NodeKind::gpu;
    /// Its position in Fabric::nodes(), or -1.
    int node = -1;
    auto operator<=>(const Device&) const = default;
  };

  Kind kind = Kind::none;
  /// Where it is. A link leads from `device` to `towards`.
  Device device;
  Device towards;
  auto operator<=>(const Bottleneck&) const = default;
};

/// As tables and JSON name it: "sw0->cpu0", "cpu0 memory", "gpu3 channels", "latency".
std::string to_text(const Bottleneck& bottleneck);

}  // namespace fabricast
