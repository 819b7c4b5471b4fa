#pragma once

#include <optional>
#include <vector>

#include "topologies/graph/fabric.hpp"

namespace fabricast {

struct CollectiveLibrary;

/// The NICs by which a message leaves one host and enters another; -1 where none was planned.
struct NicPair {
  int exit = -1;
  int entry = -1;
};

/// One communicator's GPUs and settings, and what the library makes of their place in the fabric.
class Group {
 public:
  Group(Fabric fabric, GpuList gpus, const CollectiveSettings& settings);

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  /// The fabric that the library plans with, which knows nothing of ACS, undeclared links or the
  /// parts of one switch chip.
  [[nodiscard]] const Fabric& known_fabric() const { return known_; }
  [[nodiscard]] const GpuList& gpus() const { return gpus_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(gpus_.size()); }
  [[nodiscard]] const CollectiveSettings& settings() const { return settings_; }
  [[nodiscard]] const CollectiveLibrary& library() const { return *library_; }
  [[nodiscard]] bool wires_only() const;
  [[nodiscard]] Version version() const { return settings_.version.value_or(Version{2, 29}); }
  [[nodiscard]] Launch launch() const { return settings_.launch.value_or(Launch::process); }
  /// The first GPU's CPU; null in a fabric without one.
  [[nodiscard]] const CpuPart* cpu() const;
  [[nodiscard]] bool has_cpu_of(CpuVendor vendor) const;
  [[nodiscard]] bool has_amd_gpus() const { return fabric_.spec().gpu.vendor == GpuVendor::amd; }

  /// As the library sees it.
  [[nodiscard]] PathClass path(int src_rank, int dst_rank) const;
  /// P2P up to the library's distance, and host memory beyond it.
  [[nodiscard]] Transport transport(int src_rank, int dst_rank) const;
  /// The route that this transport takes. Without planned NICs, a message enters by the receiver's
  /// own, and leaves by the one on the same rail if the sender can reach that without a CPU.
  [[nodiscard]] Route route(int src_rank, int dst_rank, NicPair nics = {}) const;

  /// The sets of ranks that only the network joins: servers, NVSwitch domains where those are
  /// larger, or parts of a server that talk through its NICs. Ranks that are near each other in the
  /// PCIe tree are next to each other.
  [[nodiscard]] const std::vector<std::vector<int>>& hosts() const { return hosts_; }
  [[nodiscard]] int host_of(int rank) const { return host_of_[rank]; }
  /// The largest sets that are nearer to each other than to the rest, in the same order.
  [[nodiscard]] std::vector<std::vector<int>> islands() const;
  [[nodiscard]] bool every_pair_has_nvlink() const;
  [[nodiscard]] bool every_pair_has_peer_access() const;
  /// Each host's NVSwitch, or else the one PCIe switch to which every GPU is attached, as a node.
  [[nodiscard]] std::optional<int> common_switch() const;

  // A NIC is a position among those of the rank's server.
  [[nodiscard]] PathClass path_to_nic(int rank, int nic) const;
  [[nodiscard]] int own_nic(int rank) const;
  /// Whether no other rank is nearer to the rank's own NIC.
  [[nodiscard]] bool leads_nic(int rank) const;
  /// With GPUDirect RDMA only if the NIC is near enough.
  [[nodiscard]] NetworkEnd network_end(int rank, int nic) const;
  /// The rank that hands `rank`'s bytes to the NIC: itself, or under PXN an NVLink neighbour.
  [[nodiscard]] int sender_to(int rank, int nic) const;

 private:
  void set_hosts(std::vector<std::vector<int>> hosts);
  void survey_nics();
  [[nodiscard]] std::vector<std::vector<int>> split_at_nics() const;
  [[nodiscard]] std::pair<PathClass, bool> distance_to_nic(int rank, int nic) const;
  [[nodiscard]] int leader_of(int rank, int nic) const;
  [[nodiscard]] Route network_route(int src_rank, int dst_rank, NicPair nics) const;

  Fabric fabric_;
  GpuList gpus_;
  CollectiveSettings settings_;
  const CollectiveLibrary* library_;
  Fabric known_;
  std::vector<std::vector<int>> hosts_;
  std::vector<int> host_of_;
  /// By host.
  std::vector<PathClass> p2p_limits_;
  /// By a server's GPU, then by NIC.
  std::vector<std::vector<PathClass>> nic_paths_;
  /// By server, then by NIC: the nearest rank.
  std::vector<std::vector<int>> nic_leaders_;
};

/// The farthest path that a setting such as `p2p_level` admits; `otherwise` for its default.
PathClass farthest_path_of(P2pLevel level, PathClass otherwise);

}  // namespace fabricast
