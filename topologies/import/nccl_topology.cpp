#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>
#include <pugixml.hpp>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

constexpr int deepest_tree = 32;
constexpr int most_devices = 4096;

std::string text_of(pugi::xml_node node, const char* attribute) {
  return lower_case(trim(node.attribute(attribute).value()));
}

/// Zero unless it is written like 0x10de.
int hex_of(pugi::xml_node node, const char* attribute) {
  const std::string text = text_of(node, attribute);
  return text.starts_with("0x") ? to_hex(text.substr(2)).value_or(0) : 0;
}

bool is_gpu_class(int pci_class) { return pci_class >> 16 == 0x03 || pci_class == 0x120000; }

PciIds ids_of(pugi::xml_node pci) {
  return {hex_of(pci, "vendor"), hex_of(pci, "device"), hex_of(pci, "subsystem_vendor"),
          hex_of(pci, "subsystem_device")};
}

class TopologyReader {
 public:
  TopologyReader(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  DetectedMachine read() {
    // A dump pasted from a terminal may have a prompt before and after it.
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) {
      throw InputError(place(parsed.offset),
                       fmt::format("not valid XML ({}); copy the whole file, down to </system>",
                                   lower_case(parsed.description())));
    }
    const pugi::xml_node system = document_.child("system");
    if (!system.next_sibling("system").empty()) {
      machine_.warnings.add("the file holds a second <system>; only the first is read");
    }
    skeleton_ =
        system.find_node([](pugi::xml_node node) { return std::string_view(node.name()) == "gpu"; })
            .empty();
    const pugi::xml_node first_cpu = system.child("cpu");
    read_cpu(first_cpu);
    for (const pugi::xml_node cpu : system.children("cpu")) {
      if (text_of(cpu, "host_hash") == text_of(first_cpu, "host_hash")) {
        read_children(cpu, {.numa_node = number_of(cpu, "numaid", -1, 4095)}, 0);
      } else {
        machine_.warnings.add(
            "the file holds several servers, of which the first is imported; "
            "set cluster.nodes and cluster.nvlink_nodes for the rest");
      }
    }
    if (found_.empty()) {
      throw InputError(file_,
                       "no device here can be told to be a GPU: expected <gpu> elements, or "
                       "<pci> elements of class 0x03; write a full dump by running a job "
                       "with NCCL_TOPO_DUMP_FILE=topo.xml");
    }
    number_gpus();
    read_switch_links();
    read_gpu_links();
    // A fabric puts NICs under the GPUs' switches, where NCCL may prefer them to the socket link.
    machine_.collectives.nics_in_server = machine_.nics.size() < 2 || nics_under_switches_ > 1;
    return std::move(machine_);
  }

 private:
  struct FoundGpu {
    pugi::xml_node pci;
    DetectedGpu gpu;
    int dev = 0;
    int rank = 0;
  };

  [[nodiscard]] std::string place(std::ptrdiff_t offset) const {
    const std::string_view before = text_.substr(0, std::max<std::ptrdiff_t>(offset, 0));
    return fmt::format("{}:{}", file_, std::ranges::count(before, '\n') + 1);
  }

  /// Zero if the attribute is absent or empty.
  int number_of(pugi::xml_node node, const char* attribute, int lowest, int highest) const {
    const std::string text = text_of(node, attribute);
    try {
      return text.empty() ? 0 : parse_count(text, attribute, lowest, highest);
    } catch (const InputError& error) {
      throw InputError(place(node.offset_debug()), error.what());
    }
  }

  void read_cpu(pugi::xml_node cpu) {
    const std::string architecture = text_of(cpu, "arch");
    const bool arm = architecture == "arm64" || architecture == "aarch64";
    machine_.cpu.vendor = arm ? "arm" : cpu.attribute("vendor").value();
    machine_.cpu.model = number_of(cpu, "modelid", -1, 1 << 20);
    // NCCL shifts the extended family where the CPU's manual adds it, so 25 appears as 175.
    const int family = number_of(cpu, "familyid", -1, 1 << 20);
    machine_.cpu.family = family > 0x80 ? (family & 0xf) + (family >> 4) : family;
  }

  [[nodiscard]] DetectedSlot slot_of(pugi::xml_node pci, DetectedSlot slot) const {
    const std::string speed = text_of(pci, "link_speed");
    const double gt_s = to_number(speed.substr(0, speed.find("gt/s"))).value_or(0);
    slot.generation = generation_at_speed(gt_s);
    // Some kernels report an unknown width as 255 or 63.
    const int lanes = number_of(pci, "link_width", -1, 255);
    slot.lanes = lanes > 0 && lanes <= 32 ? lanes : 0;
    return slot;
  }

  void read_children(pugi::xml_node parent, const DetectedSlot& below, int depth) {
    for (const pugi::xml_node nic : parent.children("nic")) {
      read_nic(nic);
      nics_under_switches_ += below.parent >= 0 ? 1 : 0;
    }
    for (const pugi::xml_node pci : parent.children("pci")) {
      if (depth > deepest_tree || ++devices_ > most_devices) {
        throw InputError(place(pci.offset_debug()),
                         fmt::format("beyond the limit of {} PCI devices, nested {} deep",
                                     most_devices, deepest_tree));
      }
      read_device(parent, pci, below, depth);
    }
  }

  void read_device(pugi::xml_node parent, pugi::xml_node pci, DetectedSlot below, int depth) {
    constexpr int aspeed = 0x1a03;
    constexpr int matrox = 0x102b;
    const int vendor = hex_of(pci, "vendor");
    const int pci_class = hex_of(pci, "class");
    const pugi::xml_node gpu = pci.child("gpu");
    if (!gpu.empty() ||
        (skeleton_ && is_gpu_class(pci_class) && vendor != aspeed && vendor != matrox)) {
      found_.push_back({.pci = pci,
                        .gpu = {.slot = slot_of(pci, below),
                                .pci_vendor = vendor,
                                .pci_device = hex_of(pci, "device"),
                                .compute_capability = number_of(gpu, "sm", -1, 1 << 20)},
                        .dev = number_of(gpu, "dev", -1, most_gpus),
                        .rank = number_of(gpu, "rank", -1, 1 << 24)});
      return;
    }
    if (skeleton_ && pci_class >> 16 == 0x02 && pci.child("nic").empty()) {
      machine_.nics.emplace_back();
      nics_under_switches_ += below.parent >= 0 ? 1 : 0;
    }
    if (is_one_chip(ids_of(parent), ids_of(pci))) {
      guesses_.insert("The two levels of each Broadcom switch are one chip, as NCCL takes them.");
    } else if (!pci.child("pci").empty()) {
      // Hand-written files invent switches on a bus that no host has.
      const bool invented = text_of(pci, "busid").starts_with("ffff:");
      machine_.switches.push_back(
          {slot_of(pci, below), invented ? 0xffff : vendor, hex_of(pci, "device")});
      below.parent = static_cast<int>(machine_.switches.size()) - 1;
    }
    if (!pci.child("pci").empty() && below.parent >= 0) {
      switch_at_[text_of(pci, "busid")] = below.parent;
      for (const pugi::xml_node link : pci.children("pcilink")) {
        pcilinks_.emplace_back(below.parent, text_of(link, "target"));
      }
    }
    read_children(pci, below, depth + 1);
  }

  /// One <pcilink> declares one direction.
  void read_switch_links() {
    std::set<std::pair<int, int>> directions;
    for (const auto& [from, target] : pcilinks_) {
      const auto to = switch_at_.find(target);
      if (to == switch_at_.end()) {
        machine_.warnings.add(fmt::format(
            "a <pcilink> points at {}, which is no switch of this file, and is left out",
            in_quotes(target)));
      } else if (to->second != from) {
        directions.emplace(from, to->second);
      }
    }
    for (const auto& [from, to] : directions) {
      const bool mutual = directions.contains({to, from});
      if (!mutual) {
        machine_.warnings.add(
            "a <pcilink> has none pointing back, and is imported as if it had; NCCL needs one in "
            "each of the two switches");
      }
      if (from < to || !mutual) {
        machine_.switch_links.emplace_back(from, to);
      }
    }
  }

  void read_nic(pugi::xml_node nic) {
    constexpr double bytes_per_megabit = 1e6 / 8;
    Rate all_ports;
    for (const pugi::xml_node net : nic.children("net")) {
      all_ports += Rate(std::max(0, number_of(net, "speed", -1, 1 << 30)) * bytes_per_megabit);
    }
    machine_.nics.push_back(all_ports);
  }

  void number_gpus() {
    std::ranges::sort(found_, {}, [](const FoundGpu& gpu) {
      return std::tuple(gpu.dev, gpu.rank, gpu.pci.offset_debug());
    });
    std::set<std::pair<int, int>> buses;
    for (const FoundGpu& found : found_) {
      const auto address = to_pci_address(text_of(found.pci, "busid"));
      if (address && !buses.emplace(address->domain, address->bus).second && address->device > 0) {
        machine_.warnings.add(hidden_tree_warning("GPUs that share one PCI bus"));
      }
      const int number = static_cast<int>(machine_.gpus.size());
      if (found.dev != number) {
        guesses_.insert(skeleton_
                            ? "GPUs are known by their PCI class, and numbered as they appear."
                            : "The dump omits GPUs outside its job; the rest are renumbered.");
      }
      gpu_at_[text_of(found.pci, "busid")] = number;
      machine_.gpus.push_back(found.gpu);
    }
  }

  void read_gpu_links() {
    for (int gpu = 0; gpu < std::ssize(found_); ++gpu) {
      const pugi::xml_node element = found_[gpu].pci.child("gpu");
      machine_.xgmi = machine_.xgmi || !element.child("xgmi").empty();
      for (const char* medium : {"nvlink", "xgmi"}) {
        for (const pugi::xml_node link : element.children(medium)) {
          read_nvlink(gpu, link);
        }
      }
    }
    // Each pair is listed from both ends.
    std::map<std::pair<int, int>, int> pairs;
    for (const auto& [ends, links] : links_from_to_) {
      int& known = pairs[std::minmax(ends.first, ends.second)];
      known = std::max(known, links);
    }
    for (const auto& [ends, links] : pairs) {
      machine_.nvlinks.push_back({ends.first, ends.second, links});
    }
    machine_.nvlinks_known = !skeleton_;
    machine_.guesses.assign(guesses_.begin(), guesses_.end());
  }

  void read_nvlink(int gpu, pugi::xml_node link) {
    constexpr int nvswitch_class = 0x068000;
    constexpr int most_links = 256;
    const int count = number_of(link, "count", 0, most_links);
    const auto add = [&](int& sum) { sum = std::min(sum + count, most_links); };
    const std::string target = text_of(link, "target");
    const auto peer = gpu_at_.find(target);
    if (hex_of(link, "tclass") == nvswitch_class || target.starts_with("fffffff")) {
      add(machine_.gpus[gpu].nvswitch_links);
    } else if (peer == gpu_at_.end()) {
      guesses_.insert("NVLinks to a CPU, or to GPUs that the dump omits, are left out.");
    } else if (peer->second == gpu) {
      machine_.warnings.add(
          "NVLink peers cannot be read from this file: each link points at its "
          "own GPU, as virtual machines report; add the real ones as [nvlink]");
    } else if (count > 0) {
      add(links_from_to_[{gpu, peer->second}]);
    }
  }

  std::string_view text_;
  const std::string& file_;
  pugi::xml_document document_;
  /// A vendor's hand-written file, without <gpu> elements.
  bool skeleton_ = false;
  int devices_ = 0;
  std::vector<FoundGpu> found_;
  int nics_under_switches_ = 0;
  /// By bus id.
  std::map<std::string, int> gpu_at_;
  std::map<std::string, int> switch_at_;
  /// A switch, and the bus id that it points at.
  std::vector<std::pair<int, std::string>> pcilinks_;
  std::map<std::pair<int, int>, int> links_from_to_;
  std::set<std::string> guesses_;
  DetectedMachine machine_;
};

}  // namespace

DetectedMachine read_nccl_topology(std::string_view text, const std::string& file) {
  return TopologyReader(text, file).read();
}

}  // namespace fabricast
