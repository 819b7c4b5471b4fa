#include "scenarios/studies/launch.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/engine_flags.hpp"
#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/serving/memory.hpp"

namespace fabricast {
namespace {

constexpr int first_port = 8000;

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? char(c - 'a' + 'A') : c; });
  return text;
}

/// A line end in a user's text would end the comment, and start a command.
std::string comment(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return "# " + text;
}

std::vector<std::string> nccl_environment(const FabricSpec& fabric, Warnings& notes) {
  const CollectiveSettings& settings = fabric.collectives;
  std::vector<std::string> all;
  const auto set = [&](bool wanted, std::string_view name, const std::string& value) {
    if (wanted) {
      all.push_back(fmt::format("NCCL_{}={}", name, upper_case(value)));
    }
  };
  set(settings.p2p_level != P2pLevel::standard, "P2P_LEVEL", p2p_level_names(settings.p2p_level));
  set(!fabric.pcie.p2p && fabric.gpu.pcie_p2p && fabric.nvlink.kind == NvlinkKind::none,
      "P2P_DISABLE", "1");
  const Algorithm algorithm = settings.algorithm;
  const bool in_nccl = algorithm <= Algorithm::nvls || algorithm == Algorithm::pat;
  set(in_nccl && algorithm != Algorithm::automatic, "ALGO", algorithm_names(algorithm));
  set(settings.protocol != Protocol::automatic, "PROTO", protocol_names(settings.protocol));
  for (const char* name : {"MIN_NCHANNELS", "MAX_NCHANNELS"}) {
    set(settings.channels.has_value(), name, std::to_string(settings.channels.value_or(0)));
  }
  set(!settings.nvls, "NVLS_ENABLE", "0");
  set(!settings.pxn, "PXN_DISABLE", "1");
  set(!settings.nics_in_server, "NET_DISABLE_INTRA", "1");
  set(settings.gdr_level != P2pLevel::standard, "NET_GDR_LEVEL",
      p2p_level_names(settings.gdr_level));

  const auto lacks = [&](bool used, const std::string& setting) {
    if (used) {
      notes.add(fmt::format("The prediction assumes {}, which no flag gives.", setting));
    }
  };
  lacks(!in_nccl, "collectives.algorithm=" + algorithm_names(algorithm));
  lacks(settings.library == Library::ideal, "collectives.library=ideal");
  lacks(settings.symmetric_memory, "collectives.symmetric_memory");
  lacks(settings.one_shot_pushes, "collectives.one_shot_pushes");
  lacks(settings.version.has_value(), "NCCL " + to_text(settings.version.value_or(Version())));
  lacks(fabric.pcie.p2p && !fabric.gpu.pcie_p2p, "a driver that allows peer access");
  for (const CrossLinkSpec& link : fabric.links) {
    const auto chip = std::ranges::find(fabric.switches, link.a, &SwitchSpec::name);
    const auto other = std::ranges::find(fabric.switches, link.b, &SwitchSpec::name);
    if (link.declared && chip != fabric.switches.end() && other != fabric.switches.end() &&
        chip->parent != link.b && other->parent != link.a) {
      notes.add("Tell NCCL of the links between switches; `fabricast show` says how.");
    }
  }
  return all;
}

void note_model(const ServingSetup& setup, Warnings& notes) {
  if (setup.engine.version) {
    notes.add(fmt::format("Predicted for {} {}; the flags are those of current releases.",
                          setup.engine.name, to_text(*setup.engine.version)));
  }
  if (setup.settings.sequence_parallel) {
    notes.add("The prediction assumes serving.sequence_parallel, which no flag gives.");
  }
}

/// One line of the script, and the servers that run it.
struct Line {
  std::string text;
  GpuList servers;
};

class Script {
 public:
  Script(const Fabric& fabric, const std::vector<Workload>& workloads)
      : fabric_(fabric), workloads_(workloads), nccl_(nccl_environment(fabric.spec(), notes_)) {}

  std::string write(const ServingSetup& setup) {
    note_model(setup, notes_);
    if (setup.prefill) {
      add_pool(*setup.prefill, WorkerRole::prefill);
    }
    add_pool(setup, setup.prefill ? WorkerRole::decode : WorkerRole::both);
    if (setup.prefill) {
      notes_.add("Put the engine's proxy for separate prefill in front of these servers.");
    } else if (engines_ > 1) {
      notes_.add(fmt::format(
          "Put a {} in front of these servers.",
          setup.settings.router == Router::cache_aware ? "cache-aware router" : "load balancer"));
    }
    std::vector<std::string> lines;
    for (const std::string& note : notes_.messages()) {
      lines.push_back(comment(note));
    }
    // Servers that run the same lines share a paragraph.
    std::vector<Line> paragraphs;
    for (const auto& [server, commands] : commands_) {
      const std::string text = paragraph(commands);
      auto same = std::ranges::find(paragraphs, text, &Line::text);
      (same != paragraphs.end() ? *same : paragraphs.emplace_back(Line{text}))
          .servers.push_back(server);
    }
    for (const auto& [text, servers] : paragraphs) {
      if (fabric_.spec().cluster.nodes > 1) {
        lines.push_back(
            fmt::format("# On server{} {}:", servers.size() > 1 ? "s" : "", to_text(servers)));
      }
      lines.push_back(text);
    }
    return join(lines, "\n");
  }

 private:
  [[nodiscard]] std::string paragraph(const std::vector<std::string>& commands) const {
    const GpuPart& gpu = fabric_.spec().gpu;
    const std::string cap =
        gpu.power_limit > Power()
            ? fmt::format("sudo {} {:.0f}\n",
                          gpu.vendor == GpuVendor::amd ? "amd-smi set --gpu all --power-cap"
                                                       : "nvidia-smi -pl",
                          in_watts(gpu.power_limit))
            : "";
    return cap + join(commands, " &\n") + (commands.size() > 1 ? " &\nwait" : "");
  }

  [[nodiscard]] EngineLaunch limits_of(const ServingSetup& setup, WorkerRole role) const {
    EngineLaunch launch{.setup = setup, .fabric = fabric_.spec(), .role = role};
    for (Workload workload : workloads_) {
      launch.context = std::max(launch.context, workload.longest());
      workload.output_tokens = role == WorkerRole::prefill ? 1 : workload.output_tokens;
      const Budgets own = plan_memory(fabric_, setup, workload).budgets;
      launch.budgets.tokens = std::max(launch.budgets.tokens, own.tokens);
      launch.budgets.sequences = std::max(launch.budgets.sequences, own.sequences);
    }
    // Lengths that vary have no greatest.
    launch.context = setup.settings.length_variation > 0 ? 0 : launch.context;
    return launch;
  }

  void add_pool(const ServingSetup& setup, WorkerRole role) {
    EngineLaunch launch = limits_of(setup, role);
    const bool one_server = std::ranges::all_of(setup.gpus, [&](int gpu) {
      return fabric_.server_of(gpu) == fabric_.server_of(setup.gpus.front());
    });
    launch.replicas = one_server && runs_replicas_itself(setup) ? setup.replicas : 1;
    const std::ptrdiff_t each = std::ptrdiff_t{setup.tp} * setup.pp * launch.replicas;
    for (auto first = setup.gpus.begin(); first != setup.gpus.end(); first += each) {
      add_engine(launch, in_rank_order(setup, {first, first + each}));
    }
  }

  void add_engine(EngineLaunch launch, const GpuList& gpus) {
    GpuList servers;
    std::map<int, std::vector<std::string>> visible;
    for (const int gpu : gpus) {
      const int server = fabric_.server_of(gpu);
      if (visible[server].empty()) {
        servers.push_back(server);
      }
      visible[server].push_back(std::to_string(gpu % fabric_.spec().gpu_count));
    }
    ++engines_;
    launch.servers = static_cast<int>(servers.size());
    for (const int server : servers) {
      launch.first_server = servers.front();
      launch.port = first_port + static_cast<int>(commands_[server].size());
      const EngineCommand command = engine_command(launch);
      ++launch.server_rank;
      notes_.add(command.notes);
      // CUDA numbers GPUs by their speed unless told otherwise; fabrics number them by the bus.
      std::vector<std::string> parts{(fabric_.spec().gpu.vendor == GpuVendor::amd
                                          ? "HIP_VISIBLE_DEVICES="
                                          : "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=") +
                                     join(visible[server], ",")};
      for (const auto* more : {&nccl_, &command.environment, &command.words}) {
        parts.insert(parts.end(), more->begin(), more->end());
      }
      commands_[server].push_back(command.preamble + join(parts, " "));
    }
  }

  const Fabric& fabric_;
  const std::vector<Workload>& workloads_;
  Warnings notes_;
  const std::vector<std::string> nccl_;
  /// By server.
  std::map<int, std::vector<std::string>> commands_;
  int engines_ = 0;
};

}  // namespace

std::string shell_word(std::string_view text) {
  if (!text.empty() && lower_case(text).find_first_not_of(
                           "abcdefghijklmnopqrstuvwxyz0123456789_-./,:+") == std::string::npos) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) {
    quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  }
  return quoted + '\'';
}

std::string nccl_environment(const FabricSpec& fabric) {
  Warnings unused;
  return join(nccl_environment(fabric, unused), " ");
}

std::string benchmark_command(const Deployment& deployment, const Workload& workload) {
  const int clients = workload.clients.value_or(256);
  return fmt::format(
      "vllm bench serve --model {} --dataset-name random --random-input-len {} "
      "--random-output-len {} --max-concurrency {} --num-prompts {} --ignore-eos --save-result",
      shell_word(checkpoint_of(deployment.model)), workload.input_tokens, workload.output_tokens,
      clients, 10 * clients);
}

std::string launch_command(const Fabric& fabric, const Deployment& deployment,
                           const std::vector<Workload>& workloads) {
  return Script(fabric, workloads)
      .write(set_up(fabric, deployment, fabric.parameters(), gpus_by_wiring(fabric)));
}

}  // namespace fabricast
