#include "tools/render/fabric_labels.hpp"

#include <fmt/core.h>

namespace fabricast {

std::string link_kind(const Link& link, const Fabric& fabric) {
  const std::string times = link.count > 1 ? fmt::format("{} x ", link.count) : "";
  switch (link.medium) {
    case Medium::pcie:
      return fmt::format("{}Gen{} x{}", times, link.generation, link.lanes);
    case Medium::nvlink:
      return times + gpu_link_name(fabric.spec().gpu) +
             (link.generation > 0 ? fmt::format(" {}", link.generation) : "");
    case Medium::c2c:
      return "C2C";
    case Medium::socket:
      return "socket link";
    default:
      return "";
  }
}

std::string_view colour_of(const Link& link) {
  return link.medium == Medium::nvlink   ? "#3f8f29"
         : link.medium == Medium::socket ? "#8a5fb0"
                                         : "#56708a";
}

std::string_view fill_of(NodeKind kind) {
  return kind == NodeKind::cpu                                 ? "#e9e0f3"
         : kind == NodeKind::pcie_switch                       ? "#dde9f5"
         : kind == NodeKind::gpu || kind == NodeKind::nvswitch ? "#e1f1da"
                                                               : "#f6ecd6";
}

std::string rate_label(Rate rate) {
  return fmt::format("{:.{}f} GB/s", in_gb_s(rate), rate < gb_per_s(10) ? 1 : 0);
}

std::string link_label(const Link& link, const Fabric& fabric) {
  const std::string kind = link_kind(link, fabric);
  return kind + (kind.empty() ? "" : ", ") + rate_label(link.bandwidth);
}

std::string part_name(const Fabric& fabric, const Node& node) {
  const FabricSpec& spec = fabric.spec();
  if (node.kind == NodeKind::gpu) {
    return spec.gpu_assumed ? "" : spec.gpu.name;
  }
  if (node.kind == NodeKind::cpu) {
    return spec.cpus[node.index].part.name;
  }
  if (node.kind == NodeKind::pcie_switch) {
    const auto& part = spec.switches[node.index].part;
    return part ? part->name : "ideal switch";
  }
  return "";
}

std::string fabric_headline(const FabricSpec& spec) {
  const auto counted = [](std::size_t count, std::string_view one, std::string_view many) {
    return count == 0 ? "" : fmt::format(", {} {}", count, count == 1 ? one : many);
  };
  const NvlinkKind kind = spec.nvlink.kind;
  return fmt::format(
      "{}{} x {}{}{}{}",
      spec.cluster.nodes > 1 ? fmt::format("{} servers of ", spec.cluster.nodes) : "",
      spec.gpu_count, spec.gpu_assumed ? "GPU" : spec.gpu.name,
      counted(spec.cpus.size(), "socket", "sockets"),
      counted(spec.switches.size(), "switch", "switches"),
      kind == NvlinkKind::none ? ""
      : kind == NvlinkKind::nvswitch
          ? ", NVSwitch"
          : fmt::format(", {} {}", gpu_link_name(spec.gpu), nvlink_kind_names(kind)));
}

std::string cluster_note(const ClusterSpec& cluster) {
  if (cluster.nodes == 1) {
    return cluster.nics == 0
               ? ""
               : fmt::format("It has {} x {:g} Gb/s into a network of {}.", cluster.nics,
                             in_gb_s(cluster.nic_bandwidth) * 8, to_text(cluster.latency));
  }
  std::string note = fmt::format("One of {} servers.", cluster.nodes);
  if (cluster.nvlink_nodes > 1) {
    note += fmt::format(" NVSwitch joins {} of them.", cluster.nvlink_nodes);
  }
  if (cluster.nodes > cluster.nvlink_nodes) {
    note += fmt::format(" Each has {} x {:g} Gb/s into a network of {}", cluster.nics,
                        in_gb_s(cluster.nic_bandwidth) * 8, to_text(cluster.latency));
    note += cluster.oversubscription > 1
                ? fmt::format(", oversubscribed {:g}:1.", cluster.oversubscription)
                : ".";
  }
  return note;
}

DeviceTree::DeviceTree(const Fabric& fabric)
    : children(fabric.nodes().size()), uplinks(fabric.nodes().size()) {
  const std::vector<Node>& nodes = fabric.nodes();
  for (const Link& link : fabric.links()) {
    if (nodes[link.a].parent == link.b && link.medium != Medium::nvlink) {
      uplinks[link.a] = &link;
    } else if (link.medium != Medium::network) {
      cross_links.push_back(&link);
    }
  }
  // The GPUs are the first nodes, so climbing from each node in turn gives the order.
  std::vector<bool> placed(nodes.size());
  for (int first = 0; first < std::ssize(nodes); ++first) {
    const bool outside =
        nodes[first].kind == NodeKind::nvswitch || nodes[first].kind == NodeKind::network;
    for (int node = first; !outside && node >= 0 && !placed[node]; node = nodes[node].parent) {
      placed[node] = true;
      (nodes[node].parent < 0 ? roots : children[nodes[node].parent]).push_back(node);
    }
  }
}

}  // namespace fabricast
