#include "topologies/import/pcie_tree.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include <fmt/core.h>

#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

/// QEMU's and Hyper-V's stand-ins, and the placeholder in cloud vendors' topology files.
bool emulated(const DetectedSwitch& chip) {
  return (chip.pci_vendor == 0x104c && chip.pci_device == 0x8232) || chip.pci_vendor == 0x1b36 ||
         chip.pci_vendor == 0x1414 || chip.pci_vendor == 0xffff;
}

class TreeImporter {
 public:
  TreeImporter(const DetectedMachine& machine, CpuPart cpu, ImportedFabric& fabric)
      : machine_(machine), cpu_(std::move(cpu)), fabric_(fabric), spec_(fabric.spec) {}

  void run() {
    find_used_switches();
    add_sockets();
    add_switches();
    add_switch_links();
    add_gpus();
    fit_cpu_lanes();
  }

 private:
  [[nodiscard]] DetectedSlot topmost(DetectedSlot slot) const {
    while (slot.parent >= 0) {
      slot = machine_.switches[slot.parent].slot;
    }
    return slot;
  }
  [[nodiscard]] int numa_node_of(const DetectedSlot& slot) const {
    return std::max(topmost(slot).numa_node, 0);
  }

  void find_used_switches() {
    for (const DetectedGpu& gpu : machine_.gpus) {
      int generation = gpu.slot.generation > 0 ? gpu.slot.generation : spec_.gpu.pcie_generation;
      for (int chip = gpu.slot.parent; chip >= 0; chip = machine_.switches[chip].slot.parent) {
        generation = std::max({generation, machine_.switches[chip].slot.generation, 3});
        generation_of_[chip] = std::max(generation_of_[chip], generation);
      }
      socket_of_[numa_node_of(gpu.slot)] = -1;
    }
  }

  /// Hosts number their NUMA nodes socket by socket, and most have two sockets.
  void guess_sockets() {
    const auto nodes = static_cast<int>(std::bit_ceil(socket_of_.rbegin()->first + 1U));
    const int per_socket = cpu_.vendor == CpuVendor::arm ? 1 : std::max(1, nodes / 2);
    for (auto& [node, socket] : socket_of_) {
      socket = node / per_socket;
    }
    const bool unknown = socket_of_.size() == 1 && topmost(machine_.gpus[0].slot).numa_node < 0;
    fabric_.guesses.push_back(
        unknown ? "The file does not say which NUMA node a GPU is on, so one socket is written."
        : socket_of_.size() == 1 ? "All GPUs are on one NUMA node, so one socket is written."
        : per_socket == 1
            ? "Each NUMA node is taken for a socket. If they share one, merge the [[cpu]] tables "
              "and set numa_nodes."
            : fmt::format("NUMA nodes are not sockets: {} consecutive nodes are taken to share "
                          "one.",
                          per_socket));
  }

  /// Sockets that the file states are kept, even beyond what the chosen CPU allows.
  void allow_sockets() {
    constexpr int most_kept = 8;
    std::set<int> sockets;
    for (const auto& [node, socket] : socket_of_) {
      sockets.insert(socket);
    }
    if (const int count = static_cast<int>(sockets.size());
        count > std::max(2, cpu_.most_sockets) && count <= most_kept) {
      fabric_.warnings.add(fmt::format(
          "the file shows {} sockets, more than {} allows, so its limit is raised; the links "
          "between them are a guess",
          count, cpu_.id));
      cpu_.most_sockets = count;
    }
  }

  void add_sockets() {
    for (const DetectedNumaNode& node : machine_.numa_nodes) {
      if (socket_of_.contains(node.id)) {
        socket_of_[node.id] = node.socket;
      }
    }
    if (std::ranges::any_of(socket_of_, [](const auto& node) { return node.second < 0; })) {
      guess_sockets();
    } else {
      allow_sockets();
    }
    std::map<int, int> positions;
    for (auto& [node, socket] : socket_of_) {
      const int next = static_cast<int>(positions.size()) % cpu_.most_sockets;
      socket = positions.emplace(socket, next).first->second;
      if (socket == std::ssize(spec_.cpus)) {
        spec_.cpus.push_back({.name = fmt::format("cpu{}", socket), .part = cpu_});
      } else {
        ++spec_.cpus[socket].numa_nodes;
        guess("A socket's GPUs and switches are spread evenly over its NUMA nodes.");
      }
    }
  }

  void guess(const std::string& sentence) {
    if (std::ranges::count(fabric_.guesses, sentence) == 0) {
      fabric_.guesses.push_back(sentence);
    }
  }

  [[nodiscard]] CpuSpec& cpu_above(const DetectedSlot& slot) const {
    return spec_.cpus[socket_of_.at(numa_node_of(slot))];
  }
  [[nodiscard]] SwitchSpec& switch_above(const DetectedSlot& slot) const {
    return spec_.switches[position_of_.at(slot.parent)];
  }
  [[nodiscard]] const std::string& name_above(const DetectedSlot& slot) const {
    return slot.parent < 0 ? cpu_above(slot).name : switch_above(slot).name;
  }

  /// States a generation only where it is below what the two ends allow.
  LinkSpec link_of(const DetectedSlot& slot, int own_generation) {
    const int ends = std::min(
        own_generation, slot.parent < 0 ? cpu_.pcie_generation : generation_of_.at(slot.parent));
    if (slot.generation == 0) {
      guess("A link of unknown speed runs at the generation of its slower end.");
    }
    if (slot.lanes == 0) {
      guess("A link of unknown width is one x16.");
    }
    LinkSpec link;
    if (slot.generation > 0 && slot.generation < ends) {
      link.generation = slot.generation;
    }
    if (slot.lanes > 0) {
      link.lanes =
          static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(slot.lanes, 32))));
    }
    lanes_used_[name_above(slot)] += link.lanes;
    return link;
  }

  DetectedSlot believable_uplink(const DetectedSwitch& chip, int generation) {
    DetectedSlot slot = chip.slot;
    if (slot.generation == 1 || (slot.lanes == 1 && emulated(chip))) {
      fabric_.warnings.add(fmt::format(
          "an implausible switch uplink (Gen{} x{}) is replaced by a full x16; virtual machines "
          "report fictitious links, so measure the real ones with fabricast-probe",
          slot.generation, slot.lanes));
      slot.generation = 0;
      slot.lanes = 0;
    } else if (slot.generation > 0 && slot.generation + 2 <= generation) {
      fabric_.warnings.add(
          fmt::format("a Gen{} switch reports a Gen{} uplink, which is kept as written; remove its "
                      "'generation' if the firmware or a virtual machine misreports it",
                      generation, slot.generation));
    }
    if (emulated(chip)) {
      fabric_.warnings.add("the PCIe switches are a virtual machine's; the real tree may differ");
    }
    return slot;
  }

  void add_switches() {
    for (const auto& [index, highest] : generation_of_) {
      const int generation = std::min(highest, newest_pcie_generation);
      const DetectedSlot slot = believable_uplink(machine_.switches[index], generation);
      SwitchSpec chip{.name = fmt::format("sw{}", spec_.switches.size()),
                      .part = catalog_part<SwitchPart>(fmt::format("pcie{}-switch", generation)),
                      .parent = name_above(slot),
                      .uplink = link_of(slot, generation)};
      position_of_[index] = spec_.switches.size();
      spec_.switches.push_back(std::move(chip));
      guess("Switches are written as generic chips of their PCIe generation.");
    }
  }

  void add_switch_links() {
    for (const auto& [a, b] : machine_.switch_links) {
      if (position_of_.contains(a) && position_of_.contains(b) &&
          machine_.switches[a].slot.parent != b && machine_.switches[b].slot.parent != a) {
        spec_.links.push_back(
            {spec_.switches[position_of_[a]].name, spec_.switches[position_of_[b]].name});
        guess("A <pcilink> gives no width, so each link between switches is taken for one x16.");
      }
    }
  }

  /// The first GPU sets its parent's `port`, and one that differs gets a [[link]].
  void add_gpus() {
    for (int gpu = 0; gpu < spec_.gpu_count; ++gpu) {
      const DetectedSlot& slot = machine_.gpus[gpu].slot;
      GpuList& siblings = slot.parent < 0 ? cpu_above(slot).gpus : switch_above(slot).gpus;
      LinkSpec& port = slot.parent < 0 ? cpu_above(slot).port : switch_above(slot).port;
      const bool c2c = spec_.gpu.c2c_bandwidth > Rate() && cpu_.vendor == CpuVendor::arm;
      const LinkSpec link = c2c ? LinkSpec() : link_of(slot, spec_.gpu.pcie_generation);
      if (siblings.empty()) {
        port = link;
      } else if (link != port) {
        spec_.links.push_back({fmt::format("gpu{}", gpu), name_above(slot), link});
      }
      siblings.push_back(gpu);
    }
  }

  void fit_cpu_lanes() {
    for (CpuSpec& cpu : spec_.cpus) {
      if (lanes_used_[cpu.name] > cpu.part.lanes) {
        cpu.part.lanes = lanes_used_[cpu.name];
        cpu.part.paired_lanes.reset();
        cpu.part.provenance.assumed.emplace_back("lanes");
        fabric_.warnings.add(fmt::format(
            "the devices need more lanes than {} has, so its limit is raised; the real machine "
            "has switches that this file hides, narrower links or another CPU",
            cpu.part.id));
      }
    }
  }

  const DetectedMachine& machine_;
  CpuPart cpu_;
  ImportedFabric& fabric_;
  FabricSpec& spec_;
  /// By position in the machine, for the switches with a GPU below.
  std::map<int, int> generation_of_;
  std::map<int, std::size_t> position_of_;
  /// For the NUMA nodes with a GPU.
  std::map<int, int> socket_of_;
  std::map<std::string, int> lanes_used_;
};

}  // namespace

void import_pcie_tree(const DetectedMachine& machine, const CpuPart& cpu, ImportedFabric& fabric) {
  TreeImporter(machine, cpu, fabric).run();
}

}  // namespace fabricast
