#pragma once

#include <string>
#include <vector>

#include "../measure/device.hpp"

namespace fabricast::probe {

/// What Linux tells any user about the machine. What is missing stays unknown.
class Sysfs {
 public:
  /// `root` holds sys/ and proc/.
  explicit Sysfs(std::string root = "") : root_(std::move(root)) {}

  [[nodiscard]] Cpu cpu() const;
  /// By id.
  [[nodiscard]] std::vector<NumaNode> numa_nodes() const;
  [[nodiscard]] std::string nvidia_driver() const;

  /// A bus id is in lower case, like "0000:3b:00.0".
  [[nodiscard]] int numa_node_of(const std::string& bus_id) const;
  [[nodiscard]] std::string iommu_of(const std::string& bus_id) const;
  /// From the root port down to the device itself.
  [[nodiscard]] std::vector<PciDevice> path_to(const std::string& bus_id) const;

 private:
  [[nodiscard]] std::string folder_of(const std::string& bus_id) const;

  std::string root_;
};

}  // namespace fabricast::probe
