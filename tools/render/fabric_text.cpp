#include "tools/render/fabric_text.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_rows = 64;

/// Ends a long table with a count of the rest.
std::string shortened(std::vector<std::string> header,
                      const std::vector<std::vector<std::string>>& rows) {
  TextTable table(std::move(header));
  for (std::size_t row = 0; row < std::min(rows.size(), most_rows); ++row) {
    table.add_row(rows[row]);
  }
  return table.render() +
         (rows.size() > most_rows ? fmt::format("... and {} more\n", rows.size() - most_rows) : "");
}

void add_branch(const Fabric& fabric, const DeviceTree& tree, int node, const std::string& prefix,
                const std::string& indent, std::vector<std::vector<std::string>>& rows) {
  const Node& device = fabric.nodes()[node];
  const Link* uplink = tree.uplinks[node];
  const bool split = device.cpu >= 0 && device.kind != NodeKind::cpu &&
                     fabric.spec().cpus[fabric.nodes()[device.cpu].index].numa_nodes > 1;
  rows.push_back({prefix + device.name, part_name(fabric, device),
                  uplink != nullptr ? link_label(*uplink, fabric) : "",
                  split ? fmt::format("NUMA node {}", device.numa_node) : ""});
  for (const int child : tree.children[node]) {
    const bool last = child == tree.children[node].back();
    add_branch(fabric, tree, child, indent + (last ? "└─ " : "├─ "),
               indent + (last ? "   " : "│  "), rows);
  }
}

std::string tree_text(const Fabric& fabric) {
  const DeviceTree tree(fabric);
  std::vector<std::vector<std::string>> rows;
  for (const int root : tree.roots) {
    add_branch(fabric, tree, root, "", "", rows);
  }
  std::string text = shortened({"Device", "Part", "Link upward", ""}, rows);
  std::map<std::string, std::vector<std::string>> ends_by_label;
  for (const Link* link : tree.cross_links) {
    const Node& far = fabric.nodes()[link->b];
    std::vector<std::string>& ends = ends_by_label[link_label(*link, fabric)];
    if (far.kind == NodeKind::nvswitch) {
      ends = {"each GPU to NVSwitch"};
    } else if (ends.size() <= most_rows) {
      ends.push_back(ends.size() == most_rows ? "..."
                                              : fabric.nodes()[link->a].name + "-" + far.name);
    }
  }
  text += ends_by_label.empty() ? "" : "\n";
  for (const auto& [label, ends] : ends_by_label) {
    text += wrapped(fmt::format("{}: {}", label, join(ends, ", ")), "  ");
  }
  return text;
}

std::string matrix_cell(const Fabric& fabric, int src, int dst) {
  if (src == dst) {
    return "X";
  }
  const Route route = fabric.route(src, dst);
  const Link* first = fabric.link_of(route.usage.front().resource);
  if (route.path == PathClass::nvl && first != nullptr && first->medium == Medium::nvlink) {
    return fabric.spec().gpu.vendor == GpuVendor::amd ? "XGMI" : fmt::format("NV{}", first->count);
  }
  return path_class_names(route.path) + (route.transport == Transport::host ? "*" : "");
}

/// A large fabric shows its first GPUs, and the first beyond NVLink's reach.
GpuList matrix_gpus(const FabricSummary& summary) {
  constexpr std::size_t widest = 16;
  GpuList gpus;
  for (const GpuPair& pair : summary.pairs) {
    if (gpus.empty() || gpus.back() != pair.src) {
      gpus.push_back(pair.src);
    }
  }
  if (gpus.size() > widest) {
    const auto remote = std::find_if(gpus.begin() + widest / 2, gpus.end(), [&](int gpu) {
      return summary.fabric.path_class(gpus.front(), gpu) == PathClass::net;
    });
    gpus[widest / 2] = remote != gpus.end() ? *remote : gpus.back();
    gpus.resize(widest / 2 + 1);
  }
  return gpus;
}

std::string matrix_text(const FabricSummary& summary) {
  const GpuList gpus = matrix_gpus(summary);
  std::vector<std::string> header{""};
  std::vector<std::vector<std::string>> rows;
  for (const int src : gpus) {
    header.push_back(fmt::format("GPU{}", src));
    std::vector<std::string>& row = rows.emplace_back(1, header.back());
    for (const int dst : gpus) {
      row.push_back(matrix_cell(summary.fabric, src, dst));
    }
  }
  const bool partial = std::ssize(gpus) < summary.fabric.gpu_count();
  return shortened(header, rows) +
         (partial ? fmt::format("({} of {} GPUs; choose others with --gpus)\n", gpus.size(),
                                summary.fabric.gpu_count())
                  : "");
}

std::string pairs_text(const FabricSummary& summary) {
  constexpr std::array<std::string_view, 8> meanings{
      "direct, or one NVSwitch", "relayed by a GPU", "one switch",         "several switches",
      "relayed to a NIC",        "through a CPU",    "between NUMA nodes", "the network"};
  using Kind = std::tuple<PathClass, Transport, std::string, std::string>;
  std::map<Kind, std::pair<const GpuPair*, int>> kinds;
  for (const GpuPair& pair : summary.pairs) {
    const Route& route = pair.route;
    const Kind kind{route.path, route.transport, to_text(route.bandwidth), to_text(route.latency)};
    ++kinds.try_emplace(kind, &pair, 0).first->second.second;
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [kind, found] : kinds) {
    const auto& [path, transport, bandwidth, latency] = kind;
    const bool staged = transport == Transport::host;
    const bool xgmi = summary.fabric.spec().gpu.vendor == GpuVendor::amd && path == PathClass::nvl;
    rows.push_back({xgmi ? "XGMI" : path_class_names(path) + (staged ? "*" : ""),
                    std::string(xgmi ? "direct" : meanings.at(static_cast<std::size_t>(path))),
                    staged ? "via host memory" : "peer to peer", bandwidth, latency,
                    std::to_string(found.second),
                    fmt::format("gpu{}->gpu{}", found.first->src, found.first->dst)});
  }
  return shortened({"Path", "", "One copy alone", "Bandwidth", "Latency", "Pairs", "Such as"},
                   rows);
}

std::string figures_text(const FabricSummary& summary) {
  // By part and basis, in the order of first appearance.
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (const FigureOrigin& figure : summary.figures) {
    const bool parameter = figure.part.empty();
    const std::string title =
        fmt::format("{}, {}{}", parameter ? "Link parameters" : figure.part,
                    !figure.basis                   ? "sourced"
                    : figure.basis == Basis::pooled ? "fitted on similar parts"
                                                    : basis_names(*figure.basis),
                    figure.source.empty() ? "" : " (" + figure.source + ")");
    auto group = std::ranges::find_if(groups, [&](const auto& g) { return g.first == title; });
    if (group == groups.end()) {
      group = groups.insert(group, {title, {}});
    }
    const std::string unit = parameter ? definition_of(figure.name).unit : "";
    group->second.emplace_back(trim(
        parameter ? fmt::format("{} {:g} {}", figure.name,
                                *to_number(fmt::format("{:.3g}", figure.value.as_number())), unit)
                  : fmt::format("{} {}", figure.name, figure.value.as_text())));
  }
  std::string text = "Where the figures come from\n";
  for (const auto& [title, figures] : groups) {
    text += wrapped(fmt::format("- {}: {}", title, join(figures, ", ")), "    ");
  }
  if (const auto& sources = summary.fabric.spec().calibration.sources; !sources.empty()) {
    text += wrapped("- Calibrated on: " + join(sources, "; "), "    ");
  }
  return text;
}

}  // namespace

std::string fabric_text(const FabricSummary& summary) {
  const FabricSpec& spec = summary.fabric.spec();
  std::vector<std::string> blocks{
      fmt::format("{}\n{}\nPCIe peer access {}, ACS {}. Rates are payload, in each direction.\n{}",
                  spec.name, fabric_headline(spec), spec.pcie.p2p ? "on" : "off",
                  spec.pcie.acs ? "on" : "off",
                  spec.cluster.nodes > 1 ? wrapped(cluster_note(spec.cluster)) : ""),
      tree_text(summary.fabric)};
  if (!summary.pairs.empty()) {
    blocks.push_back(matrix_text(summary));
    blocks.push_back(pairs_text(summary));
  }
  if (const auto& cut = summary.bisection) {
    blocks.push_back(fmt::format("Bisection bandwidth: {}, from GPUs {} to the rest{}\n",
                                 to_text(cut->bandwidth), to_text(cut->senders),
                                 cut->exact ? "" : " (of the halves that follow the wiring)"));
  }
  blocks.push_back(figures_text(summary));
  return join(blocks, "\n");
}

}  // namespace fabricast
