#pragma once

#include <optional>
#include <vector>

#include "topologies/graph/fabric.hpp"

namespace fabricast {

struct CollectiveLibrary;

/// One communicator's GPUs and settings, and what the library makes of their place in the fabric.
class Group {
 public:
  Group(Fabric fabric, GpuList gpus, const CollectiveSettings& settings);

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  [[nodiscard]] const GpuList& gpus() const { return gpus_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(gpus_.size()); }
  [[nodiscard]] const CollectiveSettings& settings() const { return settings_; }
  [[nodiscard]] const CollectiveLibrary& library() const { return *library_; }
  [[nodiscard]] bool wires_only() const;
  [[nodiscard]] Version version() const { return settings_.version.value_or(Version{2, 29}); }
  [[nodiscard]] Launch launch() const { return settings_.launch.value_or(Launch::process); }
  /// The first GPU's CPU; null in a fabric without one.
  [[nodiscard]] const CpuPart* cpu() const;

  [[nodiscard]] PathClass path(int src_rank, int dst_rank) const;
  /// NCCL's rule for a pair: P2P up to a distance that depends on the host, the version and the
  /// number of GPUs, and host memory beyond it.
  [[nodiscard]] Transport transport(int src_rank, int dst_rank) const;
  /// The route that this transport takes.
  [[nodiscard]] Route route(int src_rank, int dst_rank) const;

  /// The ranks of each server, or of each NVSwitch domain where those are larger. Ranks that are
  /// near each other in the PCIe tree are next to each other.
  [[nodiscard]] const std::vector<std::vector<int>>& hosts() const { return hosts_; }
  /// The largest sets that are nearer to each other than to the rest, in the same order.
  [[nodiscard]] std::vector<std::vector<int>> islands() const;
  [[nodiscard]] bool every_pair_has_nvlink() const;
  [[nodiscard]] bool every_pair_has_peer_access() const;
  /// Each host's NVSwitch, or else the one PCIe switch to which every GPU is attached, as a node.
  [[nodiscard]] std::optional<int> common_switch() const;

 private:
  Fabric fabric_;
  GpuList gpus_;
  CollectiveSettings settings_;
  const CollectiveLibrary* library_;
  PathClass p2p_limit_;
  std::vector<std::vector<int>> hosts_;
};

}  // namespace fabricast
