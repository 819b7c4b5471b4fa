#include "sysfs.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "files.hpp"

namespace fabricast::probe {
namespace {

namespace fs = std::filesystem;

/// Decimal, or hexadecimal behind "0x".
int number_in(const std::string& text, int fallback = 0) {
  char* end = nullptr;
  const long number = std::strtol(text.c_str(), &end, text.starts_with("0x") ? 16 : 10);
  return end == text.c_str() ? fallback : static_cast<int>(number);
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

/// From "16.0 GT/s PCIe". Zero for "Unknown".
int generation_of(const std::string& speed) {
  static constexpr std::array transfer_rates{2, 5, 8, 16, 32, 64, 128};
  const auto* const at = std::find(transfer_rates.begin(), transfer_rates.end(), number_in(speed));
  return at == transfer_rates.end() ? 0 : static_cast<int>(at - transfer_rates.begin()) + 1;
}

LinkState link_state(const std::string& prefix) {
  constexpr int widest = 32;
  const int lanes = number_in(contents_of(prefix + "_link_width"));
  // A device that is no PCIe endpoint or port reports 63 or 255 lanes.
  return {generation_of(contents_of(prefix + "_link_speed")), lanes <= widest ? lanes : 0};
}

/// Walks the extended capabilities of a configuration space, which only root can read.
std::optional<bool> redirects_peers(const std::string& config) {
  constexpr std::size_t first_capability = 0x100;
  constexpr std::size_t whole_space = 0x1000;
  constexpr unsigned access_control_services = 0x0d;
  constexpr std::size_t control_register = 6;
  constexpr unsigned request_redirect = 1U << 2U;
  if (config.size() < whole_space) {
    return std::nullopt;
  }
  const auto word = [&](std::size_t at) {
    return static_cast<unsigned char>(config[at]) +
           256U * static_cast<unsigned char>(config[at + 1]);
  };
  std::size_t at = first_capability;
  // The count ends a list that loops.
  for (std::size_t i = 0; i < whole_space / 8 && at >= first_capability && at + 8 <= whole_space;
       ++i) {
    if (word(at) == access_control_services) {
      return (word(at + control_register) & request_redirect) != 0;
    }
    at = (word(at + 2) >> 4U) & ~3U;
  }
  return false;
}

/// "0-3,8".
std::vector<int> numbers_listed(const std::string& list) {
  std::vector<int> numbers;
  std::istringstream ranges(first_line(list));
  for (std::string range; std::getline(ranges, range, ',');) {
    const int last = number_in(range.substr(range.find('-') + 1));
    for (int number = number_in(range); number <= last; ++number) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

/// The first value of a "key : value" line.
std::string field_of(const std::string& cpuinfo, const std::string& key) {
  std::istringstream lines(cpuinfo);
  for (std::string line; std::getline(lines, line);) {
    const auto colon = line.find(": ");
    if (colon != std::string::npos && line.starts_with(key) &&
        line.find_first_not_of(" \t", key.size()) == colon) {
      return line.substr(colon + 2);
    }
  }
  return "";
}

}  // namespace

Cpu Sysfs::cpu() const {
  const std::string info = contents_of(root_ + "/proc/cpuinfo");
  return {.vendor = field_of(info, "CPU implementer").empty() ? field_of(info, "vendor_id") : "arm",
          .name = field_of(info, "model name"),
          .family = number_in(field_of(info, "cpu family")),
          .model = number_in(field_of(info, "model")),
          .virtual_machine = field_of(info, "flags").find("hypervisor") != std::string::npos};
}

std::vector<NumaNode> Sysfs::numa_nodes() const {
  const std::string system = root_ + "/sys/devices/system";
  const auto read = [&](const char* folder, int number, const char* file) {
    return contents_of(system + folder + std::to_string(number) + file);
  };
  std::vector<NumaNode> nodes;
  // Nodes with no CPU are memory of GPUs or expanders.
  for (const int id : numbers_listed(contents_of(system + "/node/online"))) {
    const std::vector<int> cpus = numbers_listed(read("/node/node", id, "/cpulist"));
    if (!cpus.empty()) {
      nodes.push_back(
          {id, number_in(read("/cpu/cpu", cpus[0], "/topology/physical_package_id"), -1), cpus});
    }
  }
  return nodes;
}

std::string Sysfs::nvidia_driver() const {
  return first_line(contents_of(root_ + "/sys/module/nvidia/version"));
}

std::string Sysfs::folder_of(const std::string& bus_id) const {
  return root_ + "/sys/bus/pci/devices/" + bus_id;
}

int Sysfs::numa_node_of(const std::string& bus_id) const {
  return number_in(contents_of(folder_of(bus_id) + "/numa_node"), -1);
}

std::string Sysfs::iommu_of(const std::string& bus_id) const {
  return first_line(contents_of(folder_of(bus_id) + "/iommu_group/type"));
}

std::vector<PciDevice> Sysfs::path_to(const std::string& bus_id) const {
  std::error_code missing;
  std::vector<PciDevice> path;
  // The entry links to .../pci0000:00/ROOT_PORT/.../DEVICE.
  for (fs::path at = fs::canonical(folder_of(bus_id), missing);
       at.has_filename() && !at.filename().string().starts_with("pci") &&
       fs::exists(at / "vendor", missing);
       at = at.parent_path()) {
    const std::string folder = at.string();
    path.insert(
        path.begin(),
        {.bus_id = at.filename().string(),
         .vendor = number_in(contents_of(folder + "/vendor")),
         .device = number_in(contents_of(folder + "/device")),
         .trained = link_state(folder + "/current"),
         .capable = link_state(folder + "/max"),
         // Only ports can redirect, so the device itself is left alone.
         .acs = path.empty() ? std::nullopt : redirects_peers(contents_of(folder + "/config"))});
  }
  return path;
}

}  // namespace fabricast::probe
