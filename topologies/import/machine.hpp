#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "topologies/spec/fabric_spec.hpp"

// One server as a tool reported it. Zero, -1 or empty means that the tool did not say.
namespace fabricast {

inline constexpr std::size_t most_detected_gpus = 128;

/// A device's place in the PCIe tree, and its link to what is above it.
struct DetectedSlot {
  /// A position in DetectedMachine::switches, or -1 on a root port.
  int parent = -1;
  /// The host's own number for it. Only the topmost device's counts.
  int numa_node = -1;
  int generation = 0;
  int lanes = 0;
  /// What both its ends support, where a tool shows that beside the width that it trained to.
  int capable_lanes = 0;
};

/// A whole chip, not one of its ports.
struct DetectedSwitch {
  DetectedSlot slot;
  int pci_vendor = 0;
  int pci_device = 0;
};

struct DetectedGpu {
  DetectedSlot slot;
  /// As the driver gives it, such as "NVIDIA H100 80GB HBM3".
  std::string name;
  int pci_vendor = 0;
  int pci_device = 0;
  /// 90 for 9.0.
  int compute_capability = 0;
  Bytes memory;
  /// Summed over all NVSwitches.
  int nvswitch_links = 0;
};

struct DetectedCpu {
  /// "GenuineIntel", "AuthenticAMD" or "arm".
  std::string vendor;
  /// As in /proc/cpuinfo: a Genoa has family 25, model 17.
  int family = 0;
  int model = 0;
  /// Such as "AMD EPYC 9554 64-Core Processor".
  std::string name;
};

struct DetectedNumaNode {
  int id = 0;
  int socket = -1;
};

struct DetectedMachine {
  /// In the order that numbers them.
  std::vector<DetectedGpu> gpus;
  /// Each after its parent. Those with no GPU below are ignored.
  std::vector<DetectedSwitch> switches;
  /// Declared to NCCL, between positions in `switches`, each pair once.
  std::vector<std::pair<int, int>> switch_links;
  DetectedCpu cpu;
  /// Those that the devices name need not be listed, unless their sockets are known.
  std::vector<DetectedNumaNode> numa_nodes;
  /// Between GPUs, each pair once.
  std::vector<NvlinkEdge> nvlinks;
  /// False if the tool did not look for NVLinks at all.
  bool nvlinks_known = true;
  /// Whether NVSwitches are among the PCI devices.
  bool has_nvswitch = false;
  /// Whether `nvlinks` are AMD's.
  bool xgmi = false;
  /// One for each network adapter, over all its ports.
  std::vector<Rate> nics;
  /// Whether GPUs with no NVLink between them have peer access.
  std::optional<bool> pcie_p2p;
  std::optional<bool> acs;
  /// NCCL's version and settings.
  CollectiveSettings collectives;
  /// What the reader had to guess, a sentence each.
  std::vector<std::string> guesses;
  Warnings warnings;
};

/// For a reader that has seen `signs`, in the plural, of a virtual machine.
std::string hidden_tree_warning(const std::string& signs);

/// Catalog ids that the user gave, which win over what was detected.
struct PartChoices {
  std::string gpu;
  std::string cpu;
};

struct ImportedFabric {
  FabricSpec spec;
  /// For the comments of the written file.
  std::vector<std::string> guesses;
  Warnings warnings;
};

/// Throws an InputError at `file` that asks for --gpu if the part is unknown.
ImportedFabric fabric_of_machine(const DetectedMachine& machine, const PartChoices& choices,
                                 const std::string& file);

}  // namespace fabricast
