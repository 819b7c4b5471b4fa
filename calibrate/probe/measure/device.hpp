#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests.hpp"

namespace fabricast::probe {

/// Zero where unknown.
struct LinkState {
  int generation = 0;
  int lanes = 0;
};

/// A GPU, or a port on its way to the CPU.
struct PciDevice {
  std::string bus_id;
  int vendor = 0;
  int device = 0;
  LinkState trained;
  LinkState capable;
  /// Whether it redirects peer requests upwards. Only root may read this.
  std::optional<bool> acs;
};

struct Gpu {
  std::string name;
  /// 90 for 9.0.
  int compute_capability = 0;
  std::size_t memory_bytes = 0;
  int numa_node = -1;
  /// The kernel's word for its IOMMU domain, such as "identity" or "DMA"; empty without one.
  std::string iommu;
  /// The GPUs whose memory it may use.
  std::vector<int> peers;
  /// From the root port down to the GPU itself, read under load.
  std::vector<PciDevice> path;
};

struct NumaNode {
  int id = 0;
  int socket = -1;
  std::vector<int> cpus;
};

struct Cpu {
  std::string vendor;
  std::string name;
  int family = 0;
  int model = 0;
  bool virtual_machine = false;
};

struct Machine {
  /// No hardware stands behind the figures.
  bool simulated = false;
  std::string driver;
  /// As the libraries encode them: 13000 and 22705.
  int cuda_driver = 0;
  int cuda_runtime = 0;
  int nccl = 0;
  /// The NCCL_* variables that the user set.
  Environment environment;
  Cpu cpu;
  std::vector<NumaNode> numa_nodes;
  std::vector<Gpu> gpus;
};

/// What NCCL makes of the machine. Only its dump shows NVLinks without NVML.
struct NcclView {
  std::string topology_xml;
  bool nvswitch = false;
  /// Whether the NVSwitches can reduce.
  bool nvls = false;
  /// Those of "P2P", "SHM" and "NET" that an all-reduce on all GPUs used.
  std::vector<std::string> transports;
  /// The NCCL_* variables in force, including those of NCCL's own files.
  Environment environment;
};

struct Timings {
  /// One sample a round, for each flow of a Copy; other tests have one list. A latency, GEMM or
  /// collective sample is the time of one operation.
  std::vector<std::vector<Microseconds>> samples;
  /// Whether the right bytes arrived. Empty for tests that move none.
  std::optional<bool> verified;
};

/// Thrown on making a device where there is nothing to measure.
class NoGpu : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The hardware. Each call warms up first. After one throws, the device is not used again.
class Device {
 public:
  virtual ~Device() = default;

  virtual Machine describe() = 0;
  /// Must be the first use of NCCL in its process.
  virtual NcclView nccl_view() = 0;

  virtual Timings time(const Copy& test, int rounds) = 0;
  virtual Timings time(const CopyLatency& test, int rounds) = 0;
  virtual Timings time(const ReadLatency& test, int rounds) = 0;
  virtual Timings time(const LocalCopy& test, int rounds) = 0;
  virtual Timings time(const Gemm& test, int rounds) = 0;
  virtual Timings time(const Collective& test, int rounds) = 0;
};

}  // namespace fabricast::probe
