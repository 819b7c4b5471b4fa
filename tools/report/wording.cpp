#include "tools/report/wording.hpp"

#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/study_file.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

void add_serving_keys(const Value& serving, std::vector<std::string>& settings) {
  for (const auto& [key, value] : serving.entries()) {
    settings.push_back(fmt::format("{} = {}", key, value.as_text()));
  }
}

}  // namespace

std::string terminal_table(const Rows& rows) {
  TextTable table(rows.header);
  for (const std::vector<std::string>& row : rows.body) {
    table.add_row(row);
  }
  return table.render();
}

std::string terminal_answer(const std::string& title, const std::vector<std::string>& sentences) {
  std::string text = wrapped(title) + (sentences.empty() ? "" : "\n");
  for (const std::string& sentence : sentences) {
    text += wrapped(sentence, "  ");
  }
  return text;
}

std::string measurement_lines(const std::vector<NextMeasurement>& next) {
  std::vector<std::string> lines;
  std::set<std::pair<std::string, std::string>> asked;
  for (const NextMeasurement& it : next) {
    if (!asked.emplace(it.fabric, it.command).second) {
      continue;
    }
    lines.push_back(fmt::format("# On {}{}:", read_label(it.fabric),
                                it.interval.empty() ? "" : ", " + it.interval));
    lines.push_back(it.command);
  }
  return join(lines, "\n");
}

std::string job_text(const TrainingJob& job) {
  return fmt::format("{} in {}, {} tokens a step in sequences of {}{}", job.trainer,
                     precision_names(job.precision), figure_text(job.batch_tokens),
                     figure_text(job.sequence),
                     job.lora_rank > 0 ? fmt::format(", LoRA of rank {}", job.lora_rank) : "");
}

std::string bottleneck_text(const Bottleneck& bottleneck) {
  const std::string& device = bottleneck.device.name;
  switch (bottleneck.kind) {
    case Bottleneck::Kind::link:
      return fmt::format("the link from {} to {}", device, bottleneck.towards.name);
    case Bottleneck::Kind::latency:
    case Bottleneck::Kind::launch:
      return "the fixed delay of small messages";
    case Bottleneck::Kind::staging_channels:
      return fmt::format("how fast {} can fetch what NCCL passes through host memory", device);
    case Bottleneck::Kind::channels:
      return fmt::format("how fast {} can push data along its route", device);
    default:
      return to_text(bottleneck);
  }
}

std::string parts_text(const FabricSpec& spec) {
  std::map<std::string, int> cpus;
  std::map<std::string, int> switches;
  for (const CpuSpec& cpu : spec.cpus) {
    ++cpus[cpu.part.name];
  }
  for (const SwitchSpec& chip : spec.switches) {
    ++switches[chip.part ? chip.part->name : "ideal switch"];
  }
  std::vector<std::string> parts{fmt::format("{}\u00a0×\u00a0{}", spec.gpu_count, spec.gpu.name)};
  for (const auto* kind : {&cpus, &switches}) {
    for (const auto& [name, count] : *kind) {
      parts.push_back(fmt::format("{}\u00a0×\u00a0{}", count, name));
    }
  }
  if (spec.nvlink.kind != NvlinkKind::none) {
    parts.push_back(
        fmt::format("{} ({})", gpu_link_name(spec.gpu), nvlink_kind_names(spec.nvlink.kind)));
  }
  const int nodes = spec.cluster.nodes;
  return (nodes > 1 ? fmt::format("{} servers of ", nodes) : "") + join(parts, ", ");
}

std::string settings_text(const FabricSpec& spec) {
  const CollectiveSettings& collectives = spec.collectives;
  std::vector<std::string> settings{spec.pcie.p2p ? "PCIe peer access on" : "PCIe peer access off",
                                    spec.pcie.acs ? "ACS on" : "ACS off"};
  const auto note = [&](std::string_view key, bool changed, const auto& value) {
    if (changed) {
      settings.push_back(fmt::format("{} = {}", key, value));
    }
  };
  note("generation", spec.pcie.generation.has_value(), spec.pcie.generation.value_or(0));
  note("library", collectives.library.has_value(),
       library_names(collectives.library.value_or(Library::nccl)));
  note("version", collectives.version.has_value(),
       to_text(collectives.version.value_or(Version())));
  note("launch", collectives.launch.has_value(),
       launch_names(collectives.launch.value_or(Launch::process)));
  note("algorithm", collectives.algorithm != Algorithm::automatic,
       algorithm_names(collectives.algorithm));
  note("protocol", collectives.protocol != Protocol::automatic,
       protocol_names(collectives.protocol));
  note("channels", collectives.channels.has_value(), collectives.channels.value_or(0));
  note("p2p_level", collectives.p2p_level != P2pLevel::standard,
       p2p_level_names(collectives.p2p_level));
  note("nvls", !collectives.nvls, "false");
  add_serving_keys(spec.serving, settings);
  settings.emplace_back(spec.calibration.parameters.empty() ? "not calibrated" : "calibrated");
  return join(settings, ", ");
}

std::string deployment_text(const Deployment& deployment) {
  const ServingEngine& engine = deployment.engine;
  std::vector<std::string> settings{
      data_type_names(deployment.weight_type()) + " weights",
      data_type_names(deployment.kv_type()) + " KV cache",
      engine.name + (engine.version ? " " + to_text(*engine.version) : "")};
  add_serving_keys(deployment.serving, settings);
  return join(settings, ", ");
}

std::string economics_text(const Economics& economics) {
  return fmt::format(
      "A system lasts {:g} years and serves {:g}% of that time. Electricity costs {:g} {} per kWh, "
      "and the building draws {:g} W for each watt of the system.",
      economics.lifetime_years, economics.utilisation * 100, economics.electricity_per_kwh,
      economics.currency, economics.pue);
}

}  // namespace fabricast
