#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>
#include <pugixml.hpp>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

using Node = pugi::xml_node;

std::string_view text_of(Node node, const char* attribute) {
  return trim(node.attribute(attribute).value());
}

bool is_type(Node object, std::string_view type) { return text_of(object, "type") == type; }
bool is_socket(Node object) { return is_type(object, "Package") || is_type(object, "Socket"); }

std::string_view info_of(Node object, const char* name) {
  return text_of(object.find_child_by_attribute("info", "name", name), "value");
}

int index_of(std::string_view text) {
  const double number = to_number(text).value_or(-1);
  return number >= 0 && number < 4096 ? static_cast<int>(number) : -1;
}

/// hwloc keeps only the product of speed and width, in GB/s, which is taken for the widest link
/// that gives it. The first two generations give round figures, and are what an idle GPU falls to.
PcieLinkState link_of_rate(double gb_s) {
  constexpr double gen3_lane = 128.0 / 130;
  constexpr double idle_lane = 0.25;
  if (gb_s < idle_lane || gb_s > 1024) {
    return {};
  }
  if (gb_s <= 8 && gb_s / idle_lane == std::floor(gb_s / idle_lane)) {
    return {.lanes = std::min(16, static_cast<int>(gb_s / idle_lane))};
  }
  const int doublings = std::max(0, static_cast<int>(std::lround(std::log2(gb_s / gen3_lane))));
  return {.generation = 3 + std::max(0, doublings - 4), .lanes = 1 << std::min(doublings, 4)};
}

/// Among links that should be alike, a slower one has more likely lost lanes than a generation.
void align_generations(const std::vector<DetectedSlot*>& slots) {
  int newest = 0;
  for (const DetectedSlot* slot : slots) {
    newest = std::max(newest, slot->generation);
  }
  for (DetectedSlot* slot : slots) {
    if (slot->generation > 0) {
      slot->lanes = std::max(1, slot->lanes >> (newest - slot->generation));
      slot->generation = newest;
    }
  }
}

/// Whether two sets of CPUs, written like "0x000000ff,0xffff0000", share one.
bool overlap(std::string_view a, std::string_view b) {
  for (; !a.empty() && !b.empty(); a.remove_suffix(1), b.remove_suffix(1)) {
    // A word of zeros may be left empty.
    if ((a.back() == ',') != (b.back() == ',')) {
      std::string_view& longer = a.back() == ',' ? b : a;
      const auto comma = longer.rfind(',');
      if (comma == std::string_view::npos) {
        return false;
      }
      longer = longer.substr(0, comma + 1);
    }
    if ((to_hex(a.substr(a.size() - 1)).value_or(0) & to_hex(b.substr(b.size() - 1)).value_or(0)) !=
        0) {
      return true;
    }
  }
  return false;
}

class HwlocReader {
 public:
  HwlocReader(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  DetectedMachine read() {
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) {
      throw InputError(
          fmt::format("{}:{}", file_, std::ranges::count(text_.substr(0, parsed.offset), '\n') + 1),
          fmt::format("not valid XML ({}); copy the whole file, down to </topology>",
                      lower_case(parsed.description())));
    }
    const Node topology = document_.child("topology");
    gather(topology, 0);
    for (const Node device : devices_) {
      read_function(device);
    }
    found_ = machine_of_functions(functions_, file_);
    read_host();
    read_gpu_links(topology);
    infer_widths();
    return std::move(found_.machine);
  }

 private:
  void gather(Node parent, int depth) {
    constexpr int deepest = 64;
    constexpr std::size_t most_objects = 4096;
    if (depth > deepest ||
        std::max({devices_.size(), sockets_.size(), numa_.size()}) > most_objects) {
      throw InputError(file_, fmt::format("beyond the limit of {} devices, nested {} deep",
                                          most_objects, deepest));
    }
    for (const Node object : parent.children("object")) {
      if (is_socket(object)) {
        sockets_.push_back(object);
      } else if (is_type(object, "NUMANode")) {
        numa_.push_back(object);
      } else if (!text_of(object, "pci_busid").empty()) {
        devices_.push_back(object);
      }
      gather(object, depth + 1);
    }
  }

  /// That of the CPUs above the device, unless those are all of a host with several nodes.
  [[nodiscard]] int numa_node_of(Node device) const {
    while (!device.empty() && text_of(device, "cpuset").empty()) {
      device = device.parent();
    }
    const auto near = std::ranges::find_if(numa_, [&](Node node) {
      return overlap(text_of(node, "cpuset"), text_of(device, "cpuset"));
    });
    const bool anywhere = is_type(device, "Machine") && numa_.size() > 1;
    return near == numa_.end() || anywhere ? -1 : index_of(text_of(*near, "os_index"));
  }

  void read_function(Node device) {
    const auto address = to_pci_address(text_of(device, "pci_busid"));
    // "0302 [10de:1db8] [10de:131d] a1"
    const std::vector<std::string_view> ids = words(text_of(device, "pci_type"), " []:");
    if (!address || ids.size() < 5) {
      return;
    }
    const auto id = [&](std::size_t at) { return to_hex(ids[at]).value_or(0); };
    // "0000:[2c-3b]"
    const std::vector<std::string_view> buses = words(text_of(device, "bridge_pci"), ":[-]");
    PciFunction& function = functions_[*address] = {
        .pci_class = id(0),
        .ids = {id(1), id(2), id(3), id(4)},
        .name = std::string(info_of(device, "PCIDevice")),
        .secondary_bus = buses.size() == 3 ? to_hex(buses[1]).value_or(-1) : -1,
        .numa_node = numa_node_of(device),
        .capable = link_of_rate(to_number(text_of(device, "pci_link_speed")).value_or(0))};
    address_of_["PCIDev:" + std::string(text_of(device, "gp_index"))] = *address;
    for (const Node driver : device.children("object")) {
      if (is_type(driver, "OSDev")) {
        address_of_["OSDev:" + std::string(text_of(driver, "gp_index"))] = *address;
        const std::string_view model = info_of(driver, "GPUModel");
        function.name = model.empty() ? function.name : std::string(model);
      }
    }
  }

  void read_host() {
    DetectedMachine& machine = found_.machine;
    for (const Node node : numa_) {
      const auto socket = std::ranges::find_if(sockets_, [&](Node each) {
        return overlap(text_of(each, "cpuset"), text_of(node, "cpuset"));
      });
      if (socket != sockets_.end()) {
        machine.numa_nodes.push_back(
            {index_of(text_of(node, "os_index")), static_cast<int>(socket - sockets_.begin())});
      }
    }
    if (!sockets_.empty()) {
      const Node first = sockets_.front();
      const bool arm = !info_of(first, "CPUImplementer").empty();
      machine.cpu = {.vendor = std::string(arm ? "arm" : info_of(first, "CPUVendor")),
                     .family = index_of(info_of(first, "CPUFamilyNumber")),
                     .model = index_of(info_of(first, "CPUModelNumber")),
                     .name = std::string(info_of(first, "CPUModel"))};
    }
    if (numa_.size() > 1 && machine.gpus.front().slot.numa_node < 0) {
      machine.warnings.add(hidden_tree_warning("GPUs that belong to no NUMA node"));
    }
  }

  /// Positions among the GPUs, with `nvswitch` for a switch and `other` for a CPU.
  static constexpr int nvswitch = -1;
  static constexpr int other = -2;
  [[nodiscard]] std::vector<int> ends_of(Node matrix) const {
    std::vector<int> ends;
    const std::string_view type = text_of(matrix, "type");
    for (const Node indexes : matrix.children("indexes")) {
      for (const std::string_view index : words(indexes.child_value())) {
        const auto found =
            address_of_.find(fmt::format("{}{}{}", type, type.empty() ? "" : ":", index));
        if (found == address_of_.end()) {
          ends.push_back(other);
          continue;
        }
        const auto gpu = std::ranges::find(found_.gpus, found->second);
        ends.push_back(gpu == found_.gpus.end() ? nvswitch
                                                : static_cast<int>(gpu - found_.gpus.begin()));
      }
    }
    return ends;
  }

  void read_gpu_links(Node topology) {
    DetectedMachine& machine = found_.machine;
    const Node xgmi = topology.find_child_by_attribute("name", "XGMIBandwidth");
    const Node matrix =
        xgmi.empty() ? topology.find_child_by_attribute("name", "NVLinkBandwidth") : xgmi;
    const std::vector<int> ends = ends_of(matrix);
    std::vector<double> mb_s;
    for (const Node values : matrix.children("u64values")) {
      for (const std::string_view value : words(values.child_value())) {
        mb_s.push_back(to_number(value).value_or(0));
      }
    }
    if (mb_s.size() != ends.size() * ends.size()) {
      throw InputError(file_,
                       fmt::format("the matrix {} has {} values for {} devices; export it again",
                                   text_of(matrix, "name"), mb_s.size(), ends.size()));
    }
    machine.nvlinks_known = !ends.empty();
    machine.xgmi = !xgmi.empty();
    for (std::size_t cell = 0; cell < mb_s.size(); ++cell) {
      const int from = ends[cell / ends.size()];
      const int to = ends[cell % ends.size()];
      const int links = from < 0 ? 0 : links_for(mb_s[cell], machine.gpus[from]);
      if (links > 0 && to == nvswitch) {
        machine.gpus[from].nvswitch_links =
            std::min(machine.gpus[from].nvswitch_links + links, 256);
      } else if (links > 0 && to > from &&
                 std::ranges::none_of(machine.nvlinks, [&](const NvlinkEdge& edge) {
                   return edge.a == from && edge.b == to;
                 })) {
        machine.nvlinks.push_back({from, to, links});
      }
    }
  }

  /// hwloc counts 25 GB/s for an NVLink, 50 from Blackwell on, and about 50 for an xGMI link.
  static int links_for(double mb_s, const DetectedGpu& gpu) {
    constexpr int first_blackwell = 0x2900;
    const bool fast = gpu.pci_vendor == amd_gpu_vendor || gpu.pci_device >= first_blackwell;
    const double links = std::clamp(mb_s / (fast ? 50'000 : 25'000), 0.0, 256.0);
    return links > 0 ? std::max(1, static_cast<int>(std::lround(links))) : 0;
  }

  void infer_widths() {
    std::vector<DetectedSlot*> gpus;
    std::vector<DetectedSlot*> uplinks;
    for (DetectedGpu& gpu : found_.machine.gpus) {
      gpu.slot.capable_lanes = 0;
      gpus.push_back(&gpu.slot);
    }
    for (DetectedSwitch& chip : found_.machine.switches) {
      chip.slot.capable_lanes = 0;
      if (chip.slot.parent < 0) {
        uplinks.push_back(&chip.slot);
      }
    }
    align_generations(gpus);
    align_generations(uplinks);
    found_.machine.guesses.emplace_back(
        "hwloc gives only a link's rate, so the fastest links are taken for x16, and slower ones "
        "for narrower.");
  }

  std::string_view text_;
  const std::string& file_;
  pugi::xml_document document_;
  std::vector<Node> sockets_;
  std::vector<Node> numa_;
  std::vector<Node> devices_;
  /// By the names that matrices use, such as "OSDev:802".
  std::map<std::string, PciAddress> address_of_;
  PciFunctions functions_;
  PciMachine found_;
};

}  // namespace

DetectedMachine read_hwloc(std::string_view text, const std::string& file) {
  return HwlocReader(text, file).read();
}

}  // namespace fabricast
