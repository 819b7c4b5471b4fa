#include "topologies/graph/wiring.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/error.hpp"

namespace fabricast {
namespace {

constexpr int newest_generation = 6;
constexpr Duration socket_link_latency = microseconds(0.1);
constexpr Duration nvswitch_latency = microseconds(0.1);

class Wirer {
 public:
  Wirer(const FabricSpec& spec, const Parameters& parameters)
      : spec_(spec), parameters_(parameters) {}

  Wiring build() && {
    add_devices();
    add_pcie_tree();
    add_socket_links();
    for (const CrossLinkSpec& cross : spec_.links) {
      add_cross_link(cross);
    }
    add_nvlinks();
    assign_numa_nodes();
    add_network();
    return std::move(wiring_);
  }

 private:
  int add_node(NodeKind kind, std::string name, int index, Duration delay = {}) {
    const int node = static_cast<int>(wiring_.nodes.size());
    by_name_.emplace(name, node);
    wiring_.nodes.push_back(
        {.kind = kind, .name = std::move(name), .index = index, .delay = delay});
    wiring_.uplinks.push_back(-1);
    return node;
  }

  int add_link(Link link) {
    const int index = static_cast<int>(wiring_.links.size());
    link.forward = 2 * index;
    link.backward = 2 * index + 1;
    wiring_.links.push_back(link);
    by_ends_.emplace(std::minmax(link.a, link.b), index);
    return index;
  }

  void add_devices() {
    for (int gpu = 0; gpu < spec_.gpu_count; ++gpu) {
      add_node(NodeKind::gpu, fmt::format("gpu{}", gpu), gpu);
    }
    for (const CpuSpec& cpu : spec_.cpus) {
      const Duration delay = microseconds(parameters_.get("root_latency", cpu.part.family));
      wiring_.cpus.push_back(
          add_node(NodeKind::cpu, cpu.name, static_cast<int>(wiring_.cpus.size()), delay));
    }
    int index = 0;
    for (const SwitchSpec& chip : spec_.switches) {
      add_node(NodeKind::pcie_switch, chip.name, index++,
               chip.part ? chip.part->latency : Duration());
    }
  }

  void attach(int child, int parent, const LinkSpec& link) {
    wiring_.nodes[child].parent = parent;
    wiring_.uplinks[child] = add_link(connect(child, parent, link));
  }

  void add_pcie_tree() {
    for (const CpuSpec& cpu : spec_.cpus) {
      for (const int gpu : cpu.gpus) {
        attach(gpu, by_name_.at(cpu.name), cpu.port);
      }
    }
    for (const SwitchSpec& chip : spec_.switches) {
      for (const int gpu : chip.gpus) {
        attach(gpu, by_name_.at(chip.name), chip.port);
      }
      if (!chip.parent.empty()) {
        attach(by_name_.at(chip.name), by_name_.at(chip.parent), chip.uplink);
      }
    }
  }

  void add_socket_links() {
    for (const int a : wiring_.cpus) {
      for (const int b : wiring_.cpus) {
        if (a < b && cpu_of(a).socket_bandwidth > Rate()) {
          add_link(socket_link(a, b));
        }
      }
    }
  }

  void add_cross_link(const CrossLinkSpec& cross) {
    const int a = by_name_.at(cross.a);
    const int b = by_name_.at(cross.b);
    const auto known = by_ends_.find(std::minmax(a, b));
    if (known == by_ends_.end()) {
      add_link(connect(a, b, cross.link));
      return;
    }
    Link& present = wiring_.links[known->second];
    Link replacement = connect(present.a, present.b, cross.link);
    replacement.forward = present.forward;
    replacement.backward = present.backward;
    present = replacement;
  }

  void add_nvlinks() {
    if (spec_.nvlink.kind == NvlinkKind::none) {
      return;
    }
    const Rate each =
        spec_.gpu.nvlink_bandwidth * parameters_.get("nvlink_efficiency", spec_.gpu.architecture);
    const auto join = [&](int a, int b, int count) {
      add_link({.a = a,
                .b = b,
                .medium = Medium::nvlink,
                .bandwidth = each * count,
                .latency = latency_of_ports(a, b),
                .count = count,
                .generation = spec_.gpu.nvlink_generation});
    };
    if (spec_.nvlink.kind == NvlinkKind::nvswitch) {
      // The chips are parallel planes, so together they act as one switch.
      wiring_.nvswitch = add_node(NodeKind::nvswitch, "nvswitch", 0, nvswitch_latency);
      for (int gpu = 0; gpu < spec_.gpu_count; ++gpu) {
        join(gpu, wiring_.nvswitch, spec_.nvlink.links);
      }
      return;
    }
    for (const NvlinkEdge& edge : spec_.nvlink.edges) {
      join(edge.a, edge.b, edge.links);
    }
  }

  /// Spreads each CPU's devices over its NUMA nodes in the order of their GPUs.
  void assign_numa_nodes() {
    std::vector<Node>& nodes = wiring_.nodes;
    std::vector<int> root_port(nodes.size());
    std::map<int, std::vector<int>> ports_of_cpu;
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      int top = static_cast<int>(node);
      for (root_port[node] = top; nodes[top].parent >= 0; top = nodes[top].parent) {
        root_port[node] = top;
      }
      if (nodes[top].kind != NodeKind::cpu) {
        continue;
      }
      nodes[node].cpu = top;
      std::vector<int>& ports = ports_of_cpu[top];
      if (root_port[node] != top && std::ranges::count(ports, root_port[node]) == 0) {
        ports.push_back(root_port[node]);
      }
    }
    std::vector<int> first_numa_node{0};
    for (const CpuSpec& cpu : spec_.cpus) {
      first_numa_node.push_back(first_numa_node.back() + cpu.numa_nodes);
    }
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      if (const int cpu = nodes[node].cpu; cpu >= 0) {
        const std::vector<int>& ports = ports_of_cpu[cpu];
        const auto port = std::ranges::find(ports, root_port[node]);
        const auto share = port == ports.end()
                               ? 0
                               : (port - ports.begin()) * spec_.cpus[nodes[cpu].index].numa_nodes /
                                     std::ssize(ports);
        nodes[node].numa_node = first_numa_node[nodes[cpu].index] + static_cast<int>(share);
      }
    }
  }

  void add_network() {
    const ClusterSpec& cluster = spec_.cluster;
    const bool has_no_slots = std::ranges::any_of(wiring_.nodes, [](const Node& node) {
      return node.kind == NodeKind::gpu && node.parent < 0;
    });
    if (cluster.nics == 0 || (cluster.nodes == 1 && has_no_slots)) {
      return;
    }
    const int network = add_node(NodeKind::network, "network", 0);
    // Several adapters for one GPU act as one wider adapter.
    const int adapters = std::min(cluster.nics, spec_.gpu_count);
    const int ports = (cluster.nics + adapters - 1) / adapters;
    const Rate bandwidth = cluster.nic_bandwidth * cluster.nics / adapters;
    for (int index = 0; index < adapters; ++index) {
      const Node gpu = wiring_.nodes[(index * spec_.gpu_count + adapters - 1) / adapters];
      if (gpu.parent < 0) {
        throw InputError(spec_.id, gpu.name +
                                       " has no switch to put a network adapter on; list "
                                       "it in the `gpus` of a [[switch]]");
      }
      const int nic = add_node(NodeKind::nic, fmt::format("nic{}", index), index);
      wiring_.nics.push_back(nic);
      wiring_.nodes[nic].cpu = gpu.cpu;
      wiring_.nodes[nic].numa_node = gpu.numa_node;
      const bool abstract = wiring_.links[wiring_.uplinks[gpu.index]].medium == Medium::given;
      attach(nic, gpu.parent,
             abstract ? LinkSpec{.bandwidth = bandwidth} : LinkSpec{.count = ports});
      add_link({.a = nic,
                .b = network,
                .medium = Medium::network,
                .bandwidth = bandwidth,
                .latency = cluster.latency / 2,
                .count = ports});
    }
  }

  [[nodiscard]] bool is(int node, NodeKind kind) const { return wiring_.nodes[node].kind == kind; }

  [[nodiscard]] const CpuPart& cpu_of(int node) const {
    return spec_.cpus[wiring_.nodes[node].index].part;
  }

  [[nodiscard]] const SwitchPart* switch_of(int node) const {
    if (!is(node, NodeKind::pcie_switch)) {
      return nullptr;
    }
    const std::optional<SwitchPart>& part = spec_.switches[wiring_.nodes[node].index].part;
    return part ? &*part : nullptr;
  }

  [[nodiscard]] int generation_of(int node) const {
    if (is(node, NodeKind::gpu)) {
      return spec_.gpu.pcie_generation;
    }
    if (is(node, NodeKind::cpu)) {
      return cpu_of(node).pcie_generation;
    }
    const SwitchPart* part = switch_of(node);
    return part != nullptr ? part->pcie_generation : newest_generation;
  }

  [[nodiscard]] Duration latency_of_ports(int a, int b) const {
    const int ports = (is(a, NodeKind::gpu) ? 1 : 0) + (is(b, NodeKind::gpu) ? 1 : 0);
    return microseconds(parameters_.get("port_latency")) * ports;
  }

  [[nodiscard]] Link socket_link(int a, int b) const {
    const CpuPart& cpu = cpu_of(a);
    const auto neighbours = static_cast<double>(wiring_.cpus.size() - 1);
    const Rate signalling = std::min(cpu.socket_bandwidth, cpu_of(b).socket_bandwidth);
    return {.a = a,
            .b = b,
            .medium = Medium::socket,
            .bandwidth = signalling * parameters_.get("socket_efficiency", cpu.family) / neighbours,
            .latency = socket_link_latency};
  }

  [[nodiscard]] Link pcie_link(int a, int b, const LinkSpec& wanted) const {
    const int generation =
        std::min({generation_of(a), generation_of(b), wanted.generation.value_or(newest_generation),
                  spec_.pcie.generation.value_or(newest_generation)});
    const SwitchPart* chip = switch_of(a) != nullptr ? switch_of(a) : switch_of(b);
    return {.a = a,
            .b = b,
            .medium = Medium::pcie,
            .bandwidth = pcie_payload_rate(generation, wanted.lanes) * wanted.count *
                         parameters_.get("pcie_efficiency", chip != nullptr ? chip->id : ""),
            .latency = latency_of_ports(a, b),
            .count = wanted.count,
            .generation = generation,
            .lanes = wanted.lanes};
  }

  [[nodiscard]] Link connect(int a, int b, const LinkSpec& wanted) const {
    Link link{.a = a, .b = b, .count = wanted.count};
    const bool sockets = is(a, NodeKind::cpu) && is(b, NodeKind::cpu);
    if (wanted.bandwidth) {
      link.medium = Medium::given;
      link.bandwidth = *wanted.bandwidth * wanted.count;
    } else if (sockets && !wanted.generation && cpu_of(a).socket_bandwidth > Rate()) {
      link = socket_link(a, b);
      link.bandwidth *= wanted.count;
    } else if (is(a, NodeKind::gpu) && is(b, NodeKind::cpu) && spec_.gpu.c2c_bandwidth > Rate()) {
      link.medium = Medium::c2c;
      link.bandwidth = spec_.gpu.c2c_bandwidth;
      link.latency = latency_of_ports(a, b);
    } else {
      link = pcie_link(a, b, wanted);
    }
    link.latency = wanted.latency.value_or(link.latency);
    return link;
  }

  const FabricSpec& spec_;
  const Parameters& parameters_;
  Wiring wiring_;
  std::map<std::string, int> by_name_;
  std::map<std::pair<int, int>, int> by_ends_;
};

}  // namespace

Wiring wire(const FabricSpec& spec, const Parameters& parameters) {
  return Wirer(spec, parameters).build();
}

Rate pcie_payload_rate(int generation, int lanes) {
  constexpr std::array transfers_per_ns{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  constexpr double payload = 256;
  // Gen6 packs packets with a shorter header into flits of 236 useful bytes in 256.
  const double encoding = generation <= 2 ? 0.8 : generation <= 5 ? 128.0 / 130 : 236.0 / 256;
  const double header = generation <= 5 ? 24 : 16;
  return gb_per_s(transfers_per_ns.at(generation - 1) / 8 * lanes * encoding * payload /
                  (payload + header));
}

}  // namespace fabricast
