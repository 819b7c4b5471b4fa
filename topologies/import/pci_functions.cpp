#include "topologies/import/pci_functions.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {
namespace {

using Entry = PciFunctions::value_type;

bool is_nvswitch(const PciFunction& function) {
  constexpr std::array devices{0x1ac2, 0x1af1, 0x22a3};
  constexpr int other_bridge = 0x0680;
  return function.ids.vendor == nvidia_vendor &&
         (function.pci_class == other_bridge || contains(function.name, "NVSwitch") ||
          std::ranges::count(devices, function.ids.device) > 0);
}

/// A card's audio and USB controllers are its further functions.
bool is_gpu_of(int vendor, const Entry& entry) {
  constexpr int accelerator = 0x1200;
  const auto& [address, function] = entry;
  const bool fits = function.pci_class == 0
                        ? !contains(function.name, "Audio") && !is_nvswitch(function)
                        : function.pci_class >> 8 == 0x03 || function.pci_class == accelerator;
  return fits && function.ids.vendor == vendor && address.function == 0 &&
         function.secondary_bus < 0;
}

/// What the adapter's generation allows; zero for an unknown one.
Rate line_rate_of(const PciFunction& nic) {
  struct Adapter {
    int device;
    std::string_view name;
    double gb_s;
  };
  constexpr std::array adapters{
      Adapter{0x1017, "ConnectX-5", 12.5}, Adapter{0x101b, "ConnectX-6", 25},
      Adapter{0x1021, "ConnectX-7", 50}, Adapter{0x1023, "ConnectX-8", 100}};
  const auto* known = std::ranges::find_if(adapters, [&](const Adapter& adapter) {
    return nic.ids.device == adapter.device || contains(nic.name, adapter.name);
  });
  return known == adapters.end() ? Rate() : gb_per_s(known->gb_s);
}

class TreeBuilder {
 public:
  explicit TreeBuilder(const PciFunctions& functions) : functions_(functions) {
    for (const Entry& entry : functions) {
      // A bus lies below those of lower numbers, so no way upwards can loop.
      if (entry.second.secondary_bus > entry.first.bus) {
        bridge_to_[{entry.first.domain, entry.second.secondary_bus}] = &entry;
        ++bridges_on_[{entry.first.domain, entry.first.bus}];
      }
    }
  }

  PciMachine build() && {
    // Beside NVIDIA's cards, a GPU of AMD's is the one in the CPU.
    const bool nvidia = std::ranges::any_of(
        functions_, [](const Entry& entry) { return is_gpu_of(nvidia_vendor, entry); });
    for (const Entry& entry : functions_) {
      if (is_gpu_of(nvidia ? nvidia_vendor : amd_gpu_vendor, entry)) {
        add_gpu(entry);
      }
      machine_.has_nvswitch = machine_.has_nvswitch || is_nvswitch(entry.second);
    }
    add_nics();
    machine_.nvlinks_known = false;
    machine_.guesses.emplace_back("GPUs are numbered by bus id, as nvidia-smi numbers them.");
    if (machine_.acs == true) {
      machine_.warnings.add(
          "ACS is on at a switch port above a GPU, which sends peer traffic through the CPU; "
          "switch it off in the BIOS");
    }
    if (std::ranges::adjacent_find(addresses_, {}, [](const PciAddress& gpu) {
          return std::pair(gpu.domain, gpu.bus);
        }) != addresses_.end()) {
      machine_.warnings.add(hidden_tree_warning("GPUs that share one PCI bus"));
    }
    return {std::move(machine_), std::move(addresses_)};
  }

 private:
  [[nodiscard]] const Entry* above(const Entry* entry) const {
    const auto found = entry == nullptr ? bridge_to_.end()
                                        : bridge_to_.find({entry->first.domain, entry->first.bus});
    return found == bridge_to_.end() ? nullptr : found->second;
  }

  /// The upstream port of the switch that a device hangs from; null on a root port.
  [[nodiscard]] const Entry* switch_above(const Entry& device) const {
    return above(above(&device));
  }

  /// An idle GPU slows its link but keeps its lanes, so only a switch's trained speed counts.
  DetectedSlot slot_of(const Entry& device, bool idles) {
    const PciFunction& own = device.second;
    const Entry* port = above(&device);
    const PcieLinkState other = port != nullptr ? port->second.capable : PcieLinkState();
    const int capable_lanes = lesser_known(own.capable.lanes, other.lanes);
    const int generation = lesser_known(own.capable.generation, other.generation);
    DetectedSlot slot{
        .numa_node = own.numa_node,
        .generation = idles ? generation : lesser_known(generation, own.trained.generation),
        .lanes = lesser_known(capable_lanes, own.trained.lanes),
        .capable_lanes = capable_lanes};
    if (slot.generation > 0 && slot.generation < generation) {
      machine_.warnings.add(fmt::format(
          "the uplink of the switch on bus {:02x} trained down to Gen{}, though both ends can do "
          "Gen{}",
          device.first.bus, slot.generation, generation));
    }
    if (const Entry* upstream = switch_above(device)) {
      slot.parent = position_of(*upstream);
      if (const std::optional<bool> redirects = port->second.redirects) {
        machine_.acs = machine_.acs.value_or(false) || *redirects;
      }
    }
    return slot;
  }

  int position_of(const Entry& upstream) {
    if (const auto known = positions_.find(upstream.first); known != positions_.end()) {
      return known->second;
    }
    const PciIds& ids = upstream.second.ids;
    const DetectedSlot slot = slot_of(upstream, false);
    const Entry* outer = switch_above(upstream);
    if (outer != nullptr && is_one_chip(outer->second.ids, ids)) {
      return positions_[upstream.first] = slot.parent;
    }
    machine_.switches.push_back({slot, ids.vendor, ids.device});
    return positions_[upstream.first] = static_cast<int>(machine_.switches.size()) - 1;
  }

  void add_gpu(const Entry& entry) {
    const PciFunction& gpu = entry.second;
    // AMD's cards have a switch with one port of their own, above which is the link of the slot.
    const Entry* upstream = switch_above(entry);
    const bool on_card = gpu.ids.vendor == amd_gpu_vendor && upstream != nullptr &&
                         bridges_on_[{entry.first.domain, upstream->second.secondary_bus}] == 1;
    machine_.gpus.push_back({.slot = slot_of(on_card ? *upstream : entry, true),
                             .name = gpu.name,
                             .pci_vendor = gpu.ids.vendor,
                             .pci_device = gpu.ids.device});
    addresses_.push_back(entry.first);
    int chip = machine_.gpus.back().slot.parent;
    for (; chip >= 0; chip = machine_.switches[chip].slot.parent) {
      int& node = machine_.switches[chip].slot.numa_node;
      node = node < 0 ? gpu.numa_node : node;
    }
  }

  /// Only RDMA adapters carry collectives.
  void add_nics() {
    int under_switches = 0;
    for (const Entry& entry : functions_) {
      const auto& [address, nic] = entry;
      const bool network = nic.pci_class == 0 || nic.pci_class >> 8 == 0x02;
      if (nic.ids.vendor == mellanox_vendor && network && address.function == 0 &&
          nic.secondary_bus < 0) {
        machine_.nics.push_back(line_rate_of(nic));
        under_switches += switch_above(entry) != nullptr ? 1 : 0;
      }
    }
    // A fabric puts NICs under the GPUs' switches, where NCCL may prefer them to the socket link.
    machine_.collectives.nics_in_server = machine_.nics.size() < 2 || under_switches > 1;
  }

  const PciFunctions& functions_;
  /// By domain and bus.
  std::map<std::pair<int, int>, const Entry*> bridge_to_;
  std::map<std::pair<int, int>, int> bridges_on_;
  /// Of each upstream port's switch in the machine.
  std::map<PciAddress, int> positions_;
  std::vector<PciAddress> addresses_;
  DetectedMachine machine_;
};

}  // namespace

std::optional<int> to_hex(std::string_view text) {
  int number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  const bool whole = error == std::errc() && stop == text.data() + text.size();
  return whole && text.size() <= 8 && !text.starts_with('-') ? std::optional(number) : std::nullopt;
}

int lesser_known(int a, int b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

int generation_at_speed(double gt_s) {
  constexpr std::array speeds{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  return static_cast<int>(std::ranges::upper_bound(speeds, gt_s) - speeds.begin());
}

std::optional<PciAddress> to_pci_address(std::string_view text) {
  constexpr std::size_t without_domain = std::string_view("3b:00.0").size();
  if (text.size() < without_domain) {
    return std::nullopt;
  }
  const std::string_view head = text.substr(0, text.size() - without_domain);
  const std::string_view tail = text.substr(head.size());
  // Fewer digits in front are the hour of a time.
  const bool has_domain = head.size() > 4 && head.ends_with(':');
  const auto part = [](std::string_view digits) { return to_hex(digits).value_or(-1); };
  const PciAddress address{has_domain ? part(head.substr(0, head.size() - 1)) : 0,
                           part(tail.substr(0, 2)), part(tail.substr(3, 2)), part(tail.substr(6))};
  if ((!has_domain && !head.empty()) || tail[2] != ':' || tail[5] != '.' ||
      std::min({address.domain, address.bus, address.device, address.function}) < 0) {
    return std::nullopt;
  }
  return address;
}

bool is_one_chip(const PciIds& outer, const PciIds& inner) {
  const auto is = [](const PciIds& ids, int device, int subsystem) {
    return ids.vendor == broadcom_vendor && ids.device == device &&
           ids.subsystem_vendor == broadcom_vendor && ids.subsystem_device >> 12 == subsystem;
  };
  return (is(outer, 0xc010, 0xa) && is(inner, 0xc010, 0xa)) ||
         (is(outer, 0xc030, 0) && is(inner, 0xc030, 1));
}

PciMachine machine_of_functions(const PciFunctions& functions, const std::string& file) {
  PciMachine found = TreeBuilder(functions).build();
  if (found.gpus.empty()) {
    throw InputError(file,
                     "no PCI device here is a GPU of NVIDIA or AMD; give the whole output of "
                     "'lspci -tv', 'sudo lspci -vv' or 'lstopo --whole-io --of xml' on the host");
  }
  return found;
}

}  // namespace fabricast
