// `lspci -tv` draws the tree with the names of its leaves. `lspci -vv` lists every function with
// its buses, link and NUMA node. Both add to one table, so a paste may hold either or both.
#include <algorithm>
#include <array>
#include <bit>

#include "base/text.hpp"
#include "topologies/import/dumps.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr int amd_cpu_vendor = 0x1022;
constexpr int intel_vendor = 0x8086;
constexpr int bridge_class = 0x0604;
/// No line of lspci's comes near this.
constexpr std::size_t longest_line = 1024;

using NamedId = std::pair<std::string_view, int>;

/// The id of the first name that `text` holds, or zero.
int id_named_in(std::string_view text, std::initializer_list<NamedId> ids) {
  const auto* found =
      std::ranges::find_if(ids, [&](const NamedId& id) { return contains(text, id.first); });
  return found == ids.end() ? 0 : found->second;
}

/// From "NVIDIA Corporation Device 2bb5", with or without the "[10de:2bb5]" of -nn.
std::pair<int, int> vendor_and_device(std::string_view name) {
  const std::vector<std::string_view> tokens = words(name, " \t[]|`");
  int device = id_named_in(name, {{"PEX890", 0xc030}, {"PEX880", 0xc010}});
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    if (token.size() == 9 && token[4] == ':' && to_hex(token.substr(0, 4))) {
      return {*to_hex(token.substr(0, 4)), to_hex(token.substr(5)).value_or(0)};
    }
    if (at > 0 && tokens[at - 1] == "Device" && token.size() == 4) {
      device = to_hex(token).value_or(0);
    }
  }
  return {id_named_in(name, {{"NVIDIA", nvidia_vendor},
                             {"AMD/ATI", amd_gpu_vendor},
                             {"[AMD]", amd_cpu_vendor},
                             {"Intel", intel_vendor},
                             {"Mellanox", mellanox_vendor},
                             {"Broadcom / LSI", broadcom_vendor},
                             {"Red Hat", 0x1b36}}),
          device};
}

void set_name(PciFunction& function, std::string_view name) {
  function.name = trim(name.substr(0, std::min(name.find(" (rev"), name.find(" (prog-if"))));
  std::tie(function.ids.vendor, function.ids.device) = vendor_and_device(function.name);
}

/// "[d8-e7]" behind a bridge, or the "[0000:d7]" of a root bus.
struct Buses {
  std::optional<int> domain;
  int first = 0;
  int last = 0;
};

/// Takes them off the start of `text`, if they stand there.
std::optional<Buses> take_buses(std::string_view& text) {
  const auto end = text.find(']');
  if (!text.starts_with('[') || end == npos) {
    return std::nullopt;
  }
  const std::string_view inside = text.substr(1, end - 1);
  const auto colon = inside.find(':');
  const std::vector<std::string_view> range = split(inside.substr(colon + 1), '-');
  const auto domain = colon == npos ? std::nullopt : to_hex(inside.substr(0, colon));
  if ((colon != npos && !domain) || range.front().size() != 2 || range.back().size() != 2 ||
      !to_hex(range.front()) || !to_hex(range.back())) {
    return std::nullopt;
  }
  text.remove_prefix(end + 1);
  return Buses{domain, *to_hex(range.front()), *to_hex(range.back())};
}

/// Whether `text` starts like "0c.0".
bool starts_with_slot(std::string_view text) {
  return text.size() >= 4 && to_hex(text.substr(0, 2)) && text[2] == '.' &&
         to_hex(text.substr(3, 1)) && (text.size() == 4 || contains("- \t", text.substr(4, 1)));
}

/// Where a line's first bus or device stands, behind the strokes of the drawing.
std::size_t start_of_branch(std::string_view line) {
  for (auto at = line.find('-'); at != npos; at = line.find('-', at + 1)) {
    std::string_view rest = line.substr(at + 1);
    const bool forks = at > 0 && contains("+\\", line.substr(at - 1, 1));
    if ((forks && starts_with_slot(rest)) || take_buses(rest).value_or(Buses()).domain) {
      return at + 1;
    }
  }
  return npos;
}

/// A bridge's place follows from its buses and not from its column, which pasting and grep spoil.
class TreeReader {
 public:
  explicit TreeReader(PciFunctions& functions) : functions_(functions) {}

  void read(std::string_view line) {
    const std::size_t column = start_of_branch(line);
    std::optional<int> bus;
    for (line = line.substr(std::min(column, line.size())); !line.empty();
         line.remove_prefix(std::min(line.find_first_not_of("-+\\"), line.size()))) {
      if (const auto root = take_buses(line)) {
        root_ = {.domain = root->domain.value_or(0), .bus = root->first};
        root_column_ = column + std::string_view("[0000:00]-+-").size();
        open_.clear();
        bus = root_.bus;
      } else if (starts_with_slot(line)) {
        bus = read_device(line, bus, column);
      } else {
        return;
      }
    }
  }

  /// Whether a branch hung from a line that is not there.
  [[nodiscard]] bool is_cut() const { return cut_; }

 private:
  /// Takes it off the line, and returns the bus below it.
  std::optional<int> read_device(std::string_view& line, std::optional<int> bus,
                                 std::size_t column) {
    PciAddress address = root_;
    address.device = *to_hex(line.substr(0, 2));
    address.function = *to_hex(line.substr(3, 1));
    line.remove_prefix(line.substr(4).starts_with("-[") ? 5 : 4);
    const auto below = take_buses(line);
    if (!below) {
      // At the start of a line stands a card's further function, or a device of the root bus.
      if (bus || address.function == 0) {
        address.bus = bus.value_or(root_.bus);
        set_name(functions_[address], line);
      }
      line = {};
      return std::nullopt;
    }
    std::erase_if(open_, [&](const Buses& outer) {
      return below->first <= outer.first || below->first > outer.last;
    });
    const bool orphan =
        !bus && open_.empty() && (column > root_column_ || root_.bus >= below->first);
    cut_ = cut_ || orphan;
    address.bus = bus ? *bus : orphan ? 0 : open_.empty() ? root_.bus : open_.back().first;
    // An orphan's own address is unknown, so it gets one that no other can have.
    address.function += orphan ? 8 * below->first : 0;
    functions_[address].secondary_bus = below->first;
    open_.push_back(*below);
    return below->first;
  }

  PciFunctions& functions_;
  PciAddress root_;
  std::size_t root_column_ = 0;
  /// The bridges above the last one, and that one.
  std::vector<Buses> open_;
  bool cut_ = false;
};

struct Heading {
  PciAddress address;
  int pci_class = 0;
  std::string_view name;
};

/// Reads "06:00.0 3D controller: NVIDIA Corporation ...", behind any prefix.
std::optional<Heading> heading_of(std::string_view line) {
  for (const std::string_view token : words(line, " \t`>|")) {
    const auto address = to_pci_address(token);
    const std::string_view rest = line.substr(token.data() - line.data() + token.size());
    const auto colon = rest.find(": ");
    if (address && colon != npos) {
      constexpr int other_class = 0xff00;
      const int known = id_named_in(rest.substr(0, colon), {{"Host bridge", 0x0600},
                                                            {"PCI bridge", bridge_class},
                                                            {" Bridge", 0x0680},
                                                            {"VGA compatible", 0x0300},
                                                            {"3D controller", 0x0302},
                                                            {"Display controller", 0x0380},
                                                            {"Processing accelerators", 0x1200},
                                                            {"Ethernet controller", 0x0200},
                                                            {"Infiniband controller", 0x0207}});
      return Heading{*address, known != 0 ? known : other_class, rest.substr(colon + 2)};
    }
  }
  return std::nullopt;
}

/// The word behind the first `label`, without its punctuation.
std::string_view word_after(std::string_view line, std::string_view label) {
  const auto at = line.find(label);
  const std::string_view rest = at == npos ? "" : trim(line.substr(at + label.size()));
  return rest.substr(0, rest.find_first_of(" \t,`|"));
}

PcieLinkState link_state_of(std::string_view line) {
  const std::string_view speed = word_after(line, "Speed");
  const double lanes = to_number(word_after(line, "Width x")).value_or(0);
  return {generation_at_speed(to_number(speed.substr(0, speed.find('G'))).value_or(0)),
          lanes >= 1 && lanes <= 32 ? static_cast<int>(lanes) : 0};
}

void read_detail(std::string_view line, PciFunction& function) {
  if (contains(line, "LnkCap:")) {
    function.capable = link_state_of(line);
  } else if (contains(line, "LnkSta:")) {
    function.trained = link_state_of(line);
  } else if (contains(line, "ACSCtl:")) {
    function.redirects = contains(line, "ReqRedir+");
  } else if (contains(line, "primary=")) {
    function.secondary_bus = to_hex(word_after(line, "secondary=")).value_or(-1);
  } else if (contains(line, "NUMA node")) {
    const double node =
        to_number(word_after(line, contains(line, "node:") ? "node:" : "NUMA node")).value_or(-1);
    function.numa_node = node >= 0 && node < 4096 ? static_cast<int>(node) : -1;
  } else if (const auto at = line.find("Subsystem:"); at != npos) {
    // The PCI id database names the inner switches of a Broadcom chip, and so hides their id.
    constexpr int inner_switch = 0x100b;
    const auto [vendor, device] = vendor_and_device(line.substr(at));
    function.ids.subsystem_vendor = vendor;
    function.ids.subsystem_device = !contains(line, "Upstream/Downstream") ? device
                                    : contains(line, "Virtual")            ? inner_switch
                                                                           : 0;
  }
}

/// By the id or name of its root complex or root ports.
DetectedCpu cpu_of(const PciFunctions& functions) {
  struct Host {
    int vendor;
    std::array<int, 2> devices;
    std::string_view name;
    int family;
    int model;
  };
  constexpr std::array hosts{Host{amd_cpu_vendor, {0x1480, 0x1483}, "Starship", 23, 49},
                             Host{amd_cpu_vendor, {0x14a4, 0x14ab}, "Genoa", 25, 17},
                             Host{amd_cpu_vendor, {0x153a, 0x153e}, "Turin", 26, 2},
                             Host{intel_vendor, {0x6f00, 0x6f04}, "Xeon E5 v4", 6, 79},
                             Host{intel_vendor, {0x2020, 0x2030}, "Sky Lake-E", 6, 85},
                             Host{intel_vendor, {0x347a, 0x347c}, "Ice Lake-SP", 6, 106},
                             Host{intel_vendor, {0x352a, 0x352c}, "Sapphire Rapids", 6, 143}};
  for (const auto& [address, function] : functions) {
    for (const Host& host : hosts) {
      if (function.ids.vendor == host.vendor &&
          (std::ranges::count(host.devices, function.ids.device) > 0 ||
           contains(function.name, host.name))) {
        return {host.vendor == intel_vendor ? "GenuineIntel" : "AuthenticAMD", host.family,
                host.model};
      }
    }
  }
  return {};
}

/// Empty where the host's own devices were filtered out.
std::optional<bool> has_second_socket(const PciFunctions& functions) {
  const auto vendor_at = [&](int bus, int device) {
    const auto found = functions.find({.bus = bus, .device = device});
    return found == functions.end() ? 0 : found->second.ids.vendor;
  };
  // Each of AMD's sockets has one data fabric device. Intel's second socket starts at bus 80.
  if (vendor_at(0, 0x18) == amd_cpu_vendor) {
    return vendor_at(0, 0x19) == amd_cpu_vendor;
  }
  if (vendor_at(0, 0) == intel_vendor) {
    return std::ranges::any_of(functions, [](const auto& entry) {
      return entry.second.ids.vendor == intel_vendor &&
             (entry.first.bus == 0x80 || entry.first.domain == 1);
    });
  }
  return std::nullopt;
}

/// Firmware gives the lower half of the bus numbers to the first of two sockets.
void place_on_sockets(const PciFunctions& functions, PciMachine& found) {
  DetectedMachine& machine = found.machine;
  const std::optional<bool> two = has_second_socket(functions);
  const auto position = [](const PciAddress& gpu) { return 256ULL * gpu.domain + gpu.bus; };
  const auto half = 128ULL * std::bit_ceil(1ULL + found.gpus.back().domain);
  const bool numa_shown = machine.gpus.front().slot.numa_node >= 0;
  if (numa_shown && two != false) {
    return;
  }
  for (std::size_t gpu = 0; gpu < found.gpus.size(); ++gpu) {
    const int socket = two != false && position(found.gpus[gpu]) >= half ? 1 : 0;
    DetectedSlot* top = &machine.gpus[gpu].slot;
    while (top->parent >= 0) {
      top = &machine.switches[top->parent].slot;
    }
    top->numa_node = numa_shown ? top->numa_node : socket;
    machine.numa_nodes.push_back({top->numa_node, socket});
  }
  machine.guesses.emplace_back(
      two == false ? "The host's own devices are those of one socket."
                   : "No NUMA node is shown, so the upper half of the bus numbers is taken for a "
                     "second socket.");
}

void warn_of_gaps(const PciFunctions& functions, std::string_view text, Warnings& warnings) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(functions, [&](const auto& entry) { return test(entry.second); });
  };
  if (any([](const PciFunction& function) {
        return contains(function.name, "QEMU") || contains(function.name, "Virtio") ||
               contains(function.name, "VMware") || contains(function.name, "440FX");
      })) {
    warnings.add(hidden_tree_warning("emulated PCI devices"));
  } else if (!any([](const PciFunction& function) { return function.secondary_bus >= 0; })) {
    warnings.add(
        "no bridge is shown, so any PCIe switch is missing and each GPU is put on a root port; "
        "give the whole output of 'sudo lspci -vv'");
  }
  if (contains(text, "<access denied>")) {
    warnings.add("lspci shows link speeds, widths and ACS only to root; run it with sudo");
  }
}

template <class Test>
bool any_line(std::string_view text, const Test& test) {
  return std::ranges::any_of(
      split(text, '\n'), [&](std::string_view line) { return test(line.substr(0, longest_line)); });
}

}  // namespace

bool is_lspci_tree(std::string_view text) {
  return any_line(text, [](std::string_view line) { return start_of_branch(line) != npos; });
}

bool is_lspci_list(std::string_view text) {
  return any_line(text, [](std::string_view line) {
    const int kind = heading_of(line).value_or(Heading()).pci_class >> 8;
    return kind == 0x03 || kind == 0x06 || kind == 0x12;
  });
}

DetectedMachine read_lspci(std::string_view text, const std::string& file) {
  PciFunctions functions;
  TreeReader tree(functions);
  PciFunction* listed = nullptr;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = whole.substr(0, longest_line);
    if (start_of_branch(line) != npos) {
      tree.read(line);
    } else if (const auto heading = heading_of(line)) {
      listed = &functions[heading->address];
      listed->pci_class = heading->pci_class;
      set_name(*listed, heading->name);
    } else if (listed != nullptr) {
      read_detail(line, *listed);
    }
  }
  PciMachine found = machine_of_functions(functions, file);
  found.machine.cpu = cpu_of(functions);
  place_on_sockets(functions, found);
  warn_of_gaps(functions, text, found.machine.warnings);
  if (tree.is_cut()) {
    found.machine.warnings.add(
        "some branches hang from lines that were filtered out, so switches may be missing; give "
        "the whole output of 'lspci -tv'");
  }
  return std::move(found.machine);
}

}  // namespace fabricast
