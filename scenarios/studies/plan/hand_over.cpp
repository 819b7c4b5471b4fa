#include "scenarios/studies/plan/hand_over.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/launch.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {

PartsList parts_of(const FabricSpec& spec) {
  PartsList list;
  const auto add = [&](const std::string& id, const std::string& name, int count) {
    auto line = std::ranges::find(list.lines, id, &PartLine::id);
    if (count > 0) {
      (line != list.lines.end() ? *line : list.lines.emplace_back(PartLine{id, name})).count +=
          count * spec.cluster.nodes;
    }
  };
  add(spec.gpu.id, spec.gpu.name, spec.gpu_count);
  for (const CpuSpec& cpu : spec.cpus) {
    add(cpu.part.id, cpu.part.name, 1);
  }
  int cables = 0;
  for (const SwitchSpec& chip : spec.switches) {
    if (chip.part && chip.same_chip_as.empty()) {
      add(chip.part->id, chip.part->name, 1);
    }
    cables += chip.part && !chip.parent.empty() ? chip.uplink.count : 0;
  }
  list.main_parts = list.lines.size();
  const auto chip_named = [&](const std::string& name) {
    return std::ranges::find(spec.switches, name, &SwitchSpec::name);
  };
  for (const CrossLinkSpec& link : spec.links) {
    const auto a = chip_named(link.a);
    const auto b = chip_named(link.b);
    if (a != spec.switches.end() && b != spec.switches.end() && a->parent != link.b &&
        b->parent != link.a) {
      cables += link.link.count;
    }
  }
  add("pcie-link", "PCIe uplink or link between switches", cables);
  add("nvlink-bridge", "NVLink bridges for two cards",
      spec.nvlink.kind == NvlinkKind::pairs ? static_cast<int>(spec.nvlink.edges.size()) : 0);
  add("nvlink-bridge-4way", "NVLink bridge for four cards",
      spec.nvlink.kind == NvlinkKind::quads ? spec.gpu_count / 4 : 0);
  add("nic", fmt::format("NIC, {:g} Gb/s", 8 * in_gb_s(spec.cluster.nic_bandwidth)),
      spec.cluster.nics);
  return list;
}

std::string fabric_file_of(const Candidate& candidate, const ChosenRun& run) {
  FabricSpec spec = run.on(candidate.fabric);
  spec.serving = overlaid(spec.serving, run.variant.deployment.serving);
  if (!candidate.ownership.rented) {
    spec.cost.price = candidate.ownership.price;
  }
  if (candidate.power_stated) {
    spec.cost.power = candidate.ownership.power;
  }
  return write_fabric_spec(spec, {fmt::format("{}, as planned for {} in the layout {}.", spec.id,
                                              run.variant.deployment.model.id, run.layout_name)});
}

std::string launch_of(const Plan& plan, const Offer& offer, const ChosenRun& run) {
  if (plan.training) {
    return "";
  }
  std::vector<Workload> workloads;
  std::string limits;
  for (std::size_t index = 0; index < plan.mix.size(); ++index) {
    if (const MixEntry& entry = plan.mix[index]; entry.model == run.model) {
      const int clients = offer.point.runs[index].clients;
      workloads.push_back(combined(entry.lengths, {.clients = clients}));
      limits +=
          entry.limits.any()
              ? fmt::format("# The latency limits hold for up to {} requests of {} at once.\n",
                            clients, lengths_text(entry.lengths))
              : "";
    }
  }
  return limits + launch_command(Fabric(run.on(plan.candidates[offer.candidate].fabric)),
                                 run.variant.deployment, workloads);
}

std::string launch_lines(const Plan& plan, const Offer& offer) {
  std::vector<std::string> blocks;
  for (const ChosenRun& run : offer.runs) {
    const std::string heading =
        fmt::format("# On the servers for {}:\n", read_label(plan.models[run.model].name));
    blocks.push_back((offer.runs.size() > 1 ? heading : "") + run.launch);
  }
  return join(blocks, "\n\n");
}

}  // namespace fabricast
