#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "base/value.hpp"
#include "topologies/catalog/parameters.hpp"
#include "topologies/catalog/parts.hpp"
#include "topologies/spec/collective_settings.hpp"

// A fabric file as checked plain data, with `extends`, overrides and part names resolved.
namespace fabricast {

struct LinkSpec {
  /// A cap; the link runs at its slower end's generation.
  std::optional<int> generation;
  int lanes = 16;
  /// Parallel links, which act as one wider link.
  int count = 1;
  /// A payload rate per link and a one-way delay, used as given.
  std::optional<Rate> bandwidth;
  std::optional<Duration> latency;
  friend bool operator==(const LinkSpec&, const LinkSpec&) = default;
};

struct CpuSpec {
  std::string name;
  CpuPart part;
  GpuList gpus;
  int numa_nodes = 1;
  LinkSpec port;
  friend bool operator==(const CpuSpec&, const CpuSpec&) = default;
};

struct SwitchSpec {
  std::string name;
  /// Empty for an ideal switch.
  std::optional<SwitchPart> part;
  /// A CPU's or switch's name exactly as its own spec spells it, or empty.
  std::string parent;
  GpuList gpus;
  LinkSpec uplink;
  LinkSpec port;
  /// Another switch's name if both are parts of one chip, which forwards between them.
  std::string same_chip_as;
  friend bool operator==(const SwitchSpec&, const SwitchSpec&) = default;
};

/// A [[link]]. Between two sockets, or a device and its parent, it replaces the link they have.
struct CrossLinkSpec {
  /// Names as their specs spell them; GPUs are "gpu0" and so on.
  std::string a;
  std::string b;
  LinkSpec link;
  /// Whether NCCL is told of it. It finds only the PCIe tree by itself.
  bool declared = true;
  friend bool operator==(const CrossLinkSpec&, const CrossLinkSpec&) = default;
};

enum class NvlinkKind { none, nvswitch, mesh, cube_mesh, pairs, custom, quads };
inline constexpr EnumNames<NvlinkKind, 7> nvlink_kind_names{
    "NVLink kind", {"none", "switch", "mesh", "cube-mesh", "pairs", "custom", "quads"}};

struct NvlinkEdge {
  int a = 0;
  int b = 0;
  int links = 0;
  friend bool operator==(const NvlinkEdge&, const NvlinkEdge&) = default;
};

struct NvlinkSpec {
  NvlinkKind kind = NvlinkKind::none;
  /// Per GPU.
  int links = 0;
  /// The direct connections of one server, spelled out for every kind that has them.
  std::vector<NvlinkEdge> edges;
  friend bool operator==(const NvlinkSpec&, const NvlinkSpec&) = default;
};

enum class Network { infiniband, roce, efa, slingshot, tcpx };
inline constexpr EnumNames<Network, 5> network_names{
    "network", {"infiniband", "roce", "efa", "slingshot", "tcpx"}};
/// One way, NIC to NIC, where the file gives none.
Duration usual_latency(Network network);
Rate usual_nic_bandwidth(Network network);

struct ClusterSpec {
  int nodes = 1;
  int nvlink_nodes = 1;
  /// Per server.
  int nics = 0;
  Rate nic_bandwidth = gb_per_s(50);
  /// One way, adapter to adapter.
  Duration latency = usual_latency(Network::infiniband);
  Network network = Network::infiniband;
  /// Of the spine, which carries the traffic between groups of `leaf_nodes` servers.
  double oversubscription = 1;
  int leaf_nodes = 1;
  bool gpudirect = true;
  friend bool operator==(const ClusterSpec&, const ClusterSpec&) = default;
};

struct PcieSpec {
  bool p2p = true;
  bool acs = false;
  std::optional<int> generation;
  /// The what-if in which a switch's uplink falls to the part's `collapsed_bandwidth`.
  bool collapse = false;
  friend bool operator==(const PcieSpec&, const PcieSpec&) = default;
};

/// Of the whole system.
struct CostSpec {
  std::optional<double> price;
  std::optional<Power> power;
  friend bool operator==(const CostSpec&, const CostSpec&) = default;
};

struct Calibration {
  /// What was measured, for people.
  std::vector<std::string> sources;
  Estimates parameters;
  friend bool operator==(const Calibration&, const Calibration&) = default;
};

struct FabricSpec {
  /// Short, for tables: the preset's name or the file's stem.
  std::string id;
  /// The file's `name`, or the id.
  std::string name;
  GpuPart gpu;
  /// An abstract network that names no GPU gets the H100 SXM.
  bool gpu_assumed = false;
  /// Of one server.
  int gpu_count = 0;
  std::vector<CpuSpec> cpus;
  std::vector<SwitchSpec> switches;
  std::vector<CrossLinkSpec> links;
  PcieSpec pcie;
  NvlinkSpec nvlink;
  ClusterSpec cluster;
  CollectiveSettings collectives;
  CostSpec cost;
  Calibration calibration;
  /// The [serving] table as written. The serving model reads and checks it.
  Value serving = Value::table();
  /// Those of its keys that an override set, which also win over a scenario's or a plan's.
  std::vector<std::string> overridden_serving_keys;
  /// What is doubtful in the file, though it loads.
  Warnings warnings;
};

}  // namespace fabricast
