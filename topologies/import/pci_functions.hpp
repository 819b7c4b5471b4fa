#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "topologies/import/machine.hpp"

// A host's PCI functions as lspci and hwloc list them: a switch is an upstream port above its
// downstream ports, and all of these are bridges. Zero or -1 means that the tool did not say.
namespace fabricast {

inline constexpr int nvidia_vendor = 0x10de;
inline constexpr int amd_gpu_vendor = 0x1002;
inline constexpr int broadcom_vendor = 0x1000;
inline constexpr int mellanox_vendor = 0x15b3;

/// Empty unless `text` is one to eight hexadecimal digits of a number that an int holds.
std::optional<int> to_hex(std::string_view text);
/// Of two ends' lanes or generations, where zero is unknown.
int lesser_known(int a, int b);
/// 4 for 16 GT/s.
int generation_at_speed(double gt_s);

struct PciAddress {
  int domain = 0;
  int bus = 0;
  int device = 0;
  int function = 0;
  friend auto operator<=>(const PciAddress&, const PciAddress&) = default;
};
/// From "0000:3b:00.0" or "3b:00.0".
std::optional<PciAddress> to_pci_address(std::string_view text);

struct PciIds {
  int vendor = 0;
  int device = 0;
  int subsystem_vendor = 0;
  int subsystem_device = 0;
};
/// A Broadcom chip shows its inner switches as a second level, which NCCL merges into the first.
bool is_one_chip(const PciIds& outer, const PciIds& inner);

struct PcieLinkState {
  int generation = 0;
  int lanes = 0;
};

struct PciFunction {
  /// With its subclass, such as 0x0302.
  int pci_class = 0;
  PciIds ids;
  std::string name;
  /// The bus right below a bridge.
  int secondary_bus = -1;
  int numa_node = -1;
  PcieLinkState capable;
  PcieLinkState trained;
  /// Whether ACS sends peer requests upwards.
  std::optional<bool> redirects;
};
using PciFunctions = std::map<PciAddress, PciFunction>;

struct PciMachine {
  DetectedMachine machine;
  /// In the order of the machine's GPUs, which is that of their addresses.
  std::vector<PciAddress> gpus;
};
/// Throws an InputError at `file` if there is no GPU.
PciMachine machine_of_functions(const PciFunctions& functions, const std::string& file);

}  // namespace fabricast
