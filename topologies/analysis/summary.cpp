#include "topologies/analysis/summary.hpp"

#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "topologies/catalog/catalog.hpp"

namespace fabricast {
namespace {

constexpr int most_paired = 256;

std::vector<GpuList> switch_groups(const FabricSpec& spec) {
  std::vector<GpuList> groups;
  for (int server = 0; server < spec.cluster.nodes; ++server) {
    for (const SwitchSpec& chip : spec.switches) {
      if (chip.gpus.size() > 1) {
        GpuList& group = groups.emplace_back(chip.gpus);
        std::ranges::sort(group);
        for (int& gpu : group) {
          gpu += server * spec.gpu_count;
        }
      }
    }
  }
  std::ranges::sort(groups);
  return groups;
}

std::vector<int> nvlinks(const FabricSpec& spec) {
  std::vector<int> links(spec.gpu_count,
                         spec.nvlink.kind == NvlinkKind::nvswitch ? spec.nvlink.links : 0);
  for (const NvlinkEdge& edge : spec.nvlink.edges) {
    links[edge.a] += edge.links;
    links[edge.b] += edge.links;
  }
  for (int gpu = spec.gpu_count; gpu < spec.gpu_count * spec.cluster.nodes; ++gpu) {
    links.push_back(links[gpu - spec.gpu_count]);
  }
  return links;
}

void list_pairs(const GpuList& chosen, FabricSummary& summary) {
  const Fabric& fabric = summary.fabric;
  fabric.check_gpus(chosen, "--gpus");
  if (chosen.size() > most_paired) {
    throw InputError("--gpus", fmt::format("pairs are listed for at most {} GPUs", most_paired));
  }
  constexpr int sampled = 16;
  const bool sample = chosen.empty() && fabric.gpu_count() > most_paired;
  const GpuList gpus = chosen.empty() ? first_gpus(fabric.gpu_count()) : chosen;
  for (const int src : gpus) {
    for (const int dst : gpus) {
      if (sample && src > 0 && dst > 0 && std::max(src, dst) >= sampled) {
        break;
      }
      if (src != dst) {
        summary.pairs.push_back({src, dst, fabric.route(src, dst)});
      }
    }
  }
  summary.all_pairs = !sample && std::ssize(gpus) == fabric.gpu_count();
  if (sample) {
    summary.warnings.add(
        fmt::format("with more than {} GPUs, pairs are listed only among GPUs 0-{} "
                    "and with GPU 0; choose others with --gpus",
                    most_paired, sampled - 1));
  }
}

template <class Part>
void list_figures(const Part& part, std::vector<Part>& listed, std::vector<FigureOrigin>& origins) {
  if (std::ranges::count(listed, part) > 0) {
    return;
  }
  listed.push_back(part);
  const Value figures = figures_of(part);
  for (const auto& [key, value] : figures.entries()) {
    const bool label = key == "name" || key == "architecture" || key == "compute_capability" ||
                       key == "vendor" || key == "family";
    const bool absent = value.as_text() == "0" || value.as_text() == "unlimited" ||
                        (key != "pcie_p2p" && value.as_text() == (key == "ecc" ? "true" : "false"));
    const bool sourced =
        !part.provenance.source.empty() && std::ranges::count(part.provenance.assumed, key) == 0;
    if (!label && !absent) {
      origins.push_back({part.id, key, value,
                         sourced ? std::nullopt : std::optional(Basis::assumed),
                         sourced ? part.provenance.source : ""});
    }
  }
}

std::vector<FigureOrigin> figure_origins(const Fabric& fabric, const ParameterLog& read) {
  std::vector<FigureOrigin> origins;
  std::vector<GpuPart> gpus;
  std::vector<CpuPart> cpus;
  std::vector<SwitchPart> chips;
  list_figures(fabric.spec().gpu, gpus, origins);
  for (const CpuSpec& cpu : fabric.spec().cpus) {
    list_figures(cpu.part, cpus, origins);
  }
  for (const SwitchSpec& chip : fabric.spec().switches) {
    if (chip.part) {
      list_figures(*chip.part, chips, origins);
    }
  }
  Estimates parameters = fabric.spec().calibration.parameters;
  for (const std::string& key : read.keys()) {
    parameters[key] = fabric.parameters().estimate(key);
  }
  for (const auto& [key, estimate] : parameters) {
    origins.push_back({"", key, estimate.value, estimate.basis, ""});
  }
  return origins;
}

void warn_of_extrapolation(const FabricSpec& spec, Warnings& warnings) {
  constexpr std::size_t high_radix = 8;
  if (spec.nvlink.kind != NvlinkKind::nvswitch &&
      std::ranges::any_of(spec.switches, [](const SwitchSpec& chip) {
        return chip.part && chip.gpus.size() >= high_radix;
      })) {
    warnings.add(
        "no public measurement of eight or more GPUs on one high-radix PCIe switch is "
        "known, so results for this fabric extrapolate from smaller switches");
  }
}

void warn_of_cross_links(const Fabric& fabric, Warnings& warnings) {
  const std::vector<Node>& nodes = fabric.nodes();
  for (const Link& link : fabric.links()) {
    const Node& a = nodes[link.a];
    const Node& b = nodes[link.b];
    if (link.medium != Medium::pcie || a.kind != NodeKind::pcie_switch || b.kind != a.kind ||
        a.parent == link.b || a.cpu < 0) {
      continue;
    }
    const bool declared = std::ranges::any_of(fabric.spec().links, [&](const CrossLinkSpec& cross) {
      return cross.a == a.name && cross.b == b.name && cross.declared;
    });
    warnings.add(fmt::format(
        "NCCL {} the link between {} and {}. To declare it, from NCCL 2.22, put <pcilink "
        "target=\"BUS-ID\"/> in both switches' <pci> elements in NCCL_TOPO_FILE, or load "
        "Broadcom's switch-discovery driver; {}",
        declared ? "is taken to know of" : "does not know of", a.name, b.name,
        declared ? "otherwise set declared = false" : "then set declared = true"));
  }
}

}  // namespace

FabricSummary summarise(const FabricSpec& spec, const GpuList& gpus) {
  const auto read = std::make_shared<ParameterLog>();
  Parameters parameters = Parameters::catalog();
  parameters.set(spec.calibration.parameters);
  parameters.record_reads(read);
  FabricSummary summary{.fabric = Fabric(spec, parameters),
                        .sockets = static_cast<int>(spec.cpus.size()) * spec.cluster.nodes,
                        .switch_groups = switch_groups(spec),
                        .nvlinks = nvlinks(spec)};
  list_pairs(gpus, summary);
  summary.bisection = bisection_of(summary.fabric);
  summary.figures = figure_origins(summary.fabric, *read);
  summary.warnings.add(spec.warnings);
  warn_of_extrapolation(spec, summary.warnings);
  warn_of_cross_links(summary.fabric, summary.warnings);
  return summary;
}

}  // namespace fabricast
