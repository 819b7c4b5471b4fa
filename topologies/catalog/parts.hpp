#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/quantity.hpp"

namespace fabricast {

/// Where a part's figures come from.
struct Provenance {
  std::string source;
  /// The keys of figures that no source confirms.
  std::vector<std::string> assumed;
  friend bool operator==(const Provenance&, const Provenance&) = default;
};

enum class GpuVendor { nvidia, amd };

struct GpuPart {
  std::string id;
  std::string name;
  GpuVendor vendor = GpuVendor::nvidia;
  /// Names the fitted parameters it shares with other GPUs: volta (Turing too), ampere (A100),
  /// ada (the GDDR Ampere cards too), hopper, blackwell, blackwell-rtx, cdna3, cdna4 or rdna4.
  std::string architecture;
  /// CUDA's: 90 for 9.0, and zero on AMD.
  int compute_capability = 0;
  /// What CUDA reports, which differs from the figure on the box.
  Bytes memory;
  Rate memory_bandwidth;
  /// Without error correction, more of that bandwidth is left for data.
  bool ecc = true;
  /// Dense tensor rates; zero where the GPU lacks that arithmetic.
  FlopRate bf16;
  FlopRate fp8;
  FlopRate int8;
  FlopRate fp4;
  /// Its rating, and a cap that its owner has set; zero for none.
  Power power;
  Power power_limit;
  int pcie_generation = 0;
  /// Whether the stock driver allows peer access over PCIe.
  bool pcie_p2p = false;
  /// The NVLink-C2C rate to a Grace CPU, which replaces PCIe; zero without one.
  Rate c2c_bandwidth;
  int nvlink_generation = 0;
  /// Its links to other GPUs, which on AMD are xGMI.
  int nvlinks = 0;
  /// One link's signalling rate in one direction.
  Rate nvlink_bandwidth;
  Provenance provenance;
  friend bool operator==(const GpuPart&, const GpuPart&) = default;
};

inline const char* gpu_link_name(const GpuPart& gpu) {
  return gpu.vendor == GpuVendor::amd ? "xGMI" : "NVLink";
}

enum class CpuVendor { intel, amd, arm };

struct CpuPart {
  std::string id;
  std::string name;
  CpuVendor vendor = CpuVendor::intel;
  /// Names the fitted parameters it shares with other CPUs: skylake (Broadwell too), xeon (Ice
  /// Lake onward), zen2 (Zen 3 too), zen4 (Zen 5 too) or grace.
  std::string family;
  int pcie_generation = 0;
  int lanes = 0;
  /// What is left of them beside another socket, if that is less.
  std::optional<int> paired_lanes;
  /// How many of them one host can have.
  int most_sockets = 1;
  /// Peak, per socket.
  Rate memory_bandwidth;
  /// The signalling rate of all links between two sockets, in one direction.
  Rate socket_bandwidth;
  /// What NCCL believes that link gives when it plans rings, and what it believes from 2.31 if that
  /// is more.
  Rate nccl_socket_bandwidth;
  Rate newer_nccl_socket_bandwidth;
  /// One thread's speed, where EPYC Rome's is 1.
  double core_speed = 1.3;
  Power power;
  Provenance provenance;
  friend bool operator==(const CpuPart&, const CpuPart&) = default;
};

struct SwitchPart {
  std::string id;
  std::string name;
  int pcie_generation = 0;
  /// Empty for no limit.
  std::optional<int> lanes;
  /// Port to port.
  Duration latency;
  Power power;
  bool reduction = false;
  bool multicast = false;
  /// Whether the chip is itself a NIC, which then takes none of its lanes.
  bool nic = false;
  /// What an uplink has been seen to fall to while it writes to several root ports; zero if
  /// unknown.
  Rate collapsed_bandwidth;
  Provenance provenance;
  friend bool operator==(const SwitchPart&, const SwitchPart&) = default;
};

}  // namespace fabricast
