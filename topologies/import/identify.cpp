#include "topologies/import/identify.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "topologies/catalog/catalog.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

struct KnownGpu {
  std::string_view id;
  /// All of these are among the words of the driver's name for it.
  std::string_view name_words;
  std::array<int, 3> pci_devices;
  int pci_vendor = nvidia_vendor;
};

/// The first name that matches wins.
constexpr auto known_gpus = std::to_array<KnownGpu>({
    {"v100-pcie", "v100 pcie", {0x1db4, 0x1db6, 0x1df6}},
    {"v100-sxm2", "v100", {0x1db1, 0x1db5, 0x1db8}},
    {"a100-pcie-40gb", "a100 pcie 40gb", {0x20f1}},
    {"a100-pcie-80gb", "a100 pcie", {0x20b5}},
    {"a100-sxm-40gb", "a100 40gb", {0x20b0}},
    {"a100-sxm-80gb", "a100", {0x20b2}},
    {"a40", "a40", {0x2235}},
    {"h100-nvl", "h100 nvl", {0x2321}},
    {"h100-pcie", "h100 pcie", {0x2331}},
    {"h100-sxm", "h100", {0x2330}},
    {"h200-nvl", "h200 nvl", {0x233b}},
    {"h200-sxm", "h200", {0x2335}},
    {"b200", "b200", {0x2901}},
    {"gb200", "gb200", {0x2941}},
    {"l4", "l4", {0x27b8}},
    {"l40", "l40", {0x26b5}},
    {"l40s", "l40s", {0x26b9}},
    {"rtx-2080-ti", "2080 ti", {0x1e04, 0x1e07}},
    {"rtx-3090", "3090", {0x2204}},
    {"rtx-4090", "4090", {0x2684}},
    {"rtx-5090", "5090", {0x2b85}},
    {"rtx-a6000", "a6000", {0x2230}},
    {"rtx-6000-ada", "6000 ada", {0x26b1}},
    {"rtx-pro-6000-server", "pro 6000 server", {0x2bb5}},
    {"rtx-pro-6000-max-q", "pro 6000 max q", {0x2bb4}},
    {"rtx-pro-6000-workstation", "pro 6000", {0x2bb1}},
    {"a800", "a800 sxm4", {0x20f3}},
    {"h800", "h800", {0x2324}},
    {"h20-141gb", "h20 3e", {0x232c}},
    {"h20", "h20", {0x2329}},
    {"gh200-141gb", "gh200 144g", {0x2348}},
    {"gh200", "gh200", {0x2342}},
    {"b300", "b300", {0x3182}},
    {"gb300", "gb300", {0x31c2}},
    {"l20", "l20", {0x26ba}},
    {"rtx-5080", "5080", {0x2c02}},
    {"rtx-pro-5000-72gb", "pro 5000 72gb", {}},
    {"rtx-pro-5000", "pro 5000", {}},
    {"rtx-pro-4500-server", "pro 4500 server", {}},
    {"rtx-pro-4500", "pro 4500", {}},
    {"mi300x", "mi300x", {0x74a1}, amd_gpu_vendor},
    {"mi325x", "mi325x", {0x74a5}, amd_gpu_vendor},
    {"mi355x", "mi355x", {0x75a3}, amd_gpu_vendor},
    {"r9700", "r9700", {}, amd_gpu_vendor},
});

std::string_view id_of(const DetectedGpu& gpu) {
  for (const KnownGpu& known : known_gpus) {
    if (gpu.pci_vendor == known.pci_vendor && gpu.pci_device != 0 &&
        std::ranges::count(known.pci_devices, gpu.pci_device) > 0) {
      return known.id;
    }
  }
  const std::string name = lower_case(gpu.name);
  const auto given = words(name, " -_[]");
  const auto has = [&](std::string_view word) { return std::ranges::count(given, word) > 0; };
  for (const KnownGpu& known : known_gpus) {
    const bool other_card = has("laptop") || (known.id == "h800" && (has("pcie") || has("nvl")));
    if (!other_card && std::ranges::all_of(words(known.name_words), has)) {
      return known.id;
    }
  }
  return "";
}

std::string description(const DetectedGpu& gpu) {
  if (!gpu.name.empty()) {
    return in_quotes(gpu.name);
  }
  return gpu.pci_device != 0 ? fmt::format("PCI id {:04x}:{:04x}", gpu.pci_vendor, gpu.pci_device)
                             : "";
}

/// The catalog's id, or else what tells it from other GPUs.
std::string kind_of(const DetectedGpu& gpu) {
  if (const std::string_view id = id_of(gpu); !id.empty()) {
    return std::string(id);
  }
  return description(gpu).empty() && gpu.compute_capability > 0
             ? fmt::format("sm_{}", gpu.compute_capability)
             : description(gpu);
}

/// Such as "rtx-5090 (GPUs 0,2) and rtx-3090 (GPU 1)"; empty if all are of one kind.
std::string mixture_of(const std::vector<DetectedGpu>& gpus) {
  std::map<std::string, GpuList> kinds;
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    kinds[kind_of(gpus[gpu])].push_back(gpu);
  }
  kinds.erase("");
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [kind, members] : kinds) {
    parts.push_back(
        fmt::format("{} (GPU{} {})", kind, members.size() > 1 ? "s" : "", to_text(members)));
  }
  return parts.size() > 1 ? join(parts, " and ") : "";
}

/// Why the machine does not settle which GPU it has; empty if it does.
std::string doubt_about(const std::vector<DetectedGpu>& gpus) {
  const DetectedGpu& first = gpus.front();
  if (const std::string mixture = mixture_of(gpus); !mixture.empty()) {
    return "a fabric has one kind of GPU, but this machine mixes " + mixture;
  }
  if (description(first).empty()) {
    return "this file does not name its GPUs";
  }
  return id_of(first).empty()
             ? fmt::format("the catalog lacks this machine's GPU ({})", description(first))
             : "";
}

std::string_view intel_id(int model) {
  constexpr std::array<std::pair<int, std::string_view>, 9> models{{{63, "xeon-broadwell"},
                                                                    {79, "xeon-broadwell"},
                                                                    {85, "xeon-skylake"},
                                                                    {106, "xeon-icelake"},
                                                                    {108, "xeon-icelake"},
                                                                    {143, "xeon-sapphire-rapids"},
                                                                    {207, "xeon-emerald-rapids"},
                                                                    {173, "xeon-granite-rapids"},
                                                                    {174, "xeon-granite-rapids"}}};
  for (const auto& [number, id] : models) {
    if (number == model) {
      return id;
    }
  }
  return "";
}

std::string_view amd_id(const DetectedCpu& cpu) {
  constexpr int zen2 = 23;
  constexpr int zen3_or_4 = 25;
  constexpr int zen5 = 26;
  const bool zen4 = cpu.family == zen3_or_4 && cpu.model >= 0x10 && (cpu.model & 0xf0) != 0x20;
  const bool workstation = lower_case(cpu.name).find("ryzen") != std::string::npos ||
                           (cpu.family != zen2 && (cpu.model == 0x08 || cpu.model == 0x18));
  if (zen4 || cpu.family == zen5) {
    return workstation ? "threadripper-7000" : zen4 ? "epyc-genoa" : "epyc-turin";
  }
  if (cpu.family == zen2 || cpu.family == zen3_or_4) {
    return workstation ? "threadripper-3000" : cpu.family == zen2 ? "epyc-rome" : "epyc-milan";
  }
  return "";
}

std::string_view id_of(const DetectedCpu& cpu) {
  if (cpu.vendor == "arm") {
    return "grace";
  }
  if (cpu.vendor == "AuthenticAMD") {
    return amd_id(cpu);
  }
  const auto id = cpu.vendor == "GenuineIntel" && cpu.family == 6 ? intel_id(cpu.model) : "";
  return id == "xeon-granite-rapids" && contains(cpu.name, " 69") ? "xeon-granite-rapids-ap" : id;
}

std::string_view typical_host(const GpuPart& gpu, bool intel) {
  if (gpu.c2c_bandwidth > Rate()) {
    return "grace";
  }
  if (gpu.pcie_generation <= 3) {
    return "xeon-skylake";
  }
  if (gpu.pcie_generation == 4) {
    return intel ? "xeon-icelake" : "epyc-milan";
  }
  return intel ? "xeon-sapphire-rapids" : "epyc-genoa";
}

}  // namespace

std::string gpu_id_of(const std::string& name) {
  return std::string(id_of(DetectedGpu{.name = name}));
}

GpuPart identify_gpu(const DetectedMachine& machine, const std::string& chosen,
                     const std::string& file, ImportedFabric& fabric) {
  const DetectedGpu& first = machine.gpus.front();
  const std::string doubt = doubt_about(machine.gpus);
  if (!chosen.empty()) {
    const GpuPart& gpu = catalog_part<GpuPart>(chosen, "--gpu");
    if (const std::string mixture = mixture_of(machine.gpus); !mixture.empty()) {
      fabric.warnings.add(fmt::format(
          "the file mixes {}, but all are written as {}. The slower, smaller card sets the pace "
          "and the memory of any group that it is in, so that is the one to name with --gpu",
          mixture, gpu.id));
    } else if (doubt.empty() && id_of(first) != gpu.id) {
      fabric.warnings.add(fmt::format("the file's GPUs are {}, not {}", id_of(first), gpu.id));
    } else if (!doubt.empty() && !description(first).empty()) {
      fabric.guesses.push_back(fmt::format("The GPU ({}) is not in the catalog, and {} stands in.",
                                           description(first), gpu.id));
    }
    return gpu;
  }
  if (!doubt.empty()) {
    throw InputError(file, doubt + "; add --gpu ID with the nearest from 'fabricast list gpus'");
  }
  GpuPart gpu = catalog_part<GpuPart>(id_of(first));
  fabric.guesses.push_back(
      fmt::format("The GPU ({}) is taken for {}.", description(first), gpu.id));
  constexpr int v100_16gb_sxm2 = 0x1db1;
  constexpr int v100_16gb_pcie = 0x1db4;
  const bool small_v100 = first.pci_device == v100_16gb_sxm2 ||
                          first.pci_device == v100_16gb_pcie ||
                          (gpu.id.starts_with("v100") && contains(first.name, "16GB"));
  const Bytes memory = first.memory > Bytes() ? first.memory : gpu.memory / (small_v100 ? 2 : 1);
  if (std::abs(memory / gpu.memory - 1) > 0.05) {
    gpu.memory = memory;
  }
  return gpu;
}

CpuPart identify_cpu(const DetectedMachine& machine, const std::string& chosen,
                     ImportedFabric& fabric) {
  if (!chosen.empty()) {
    return catalog_part<CpuPart>(chosen, "--cpu");
  }
  if (const std::string_view id = id_of(machine.cpu); !id.empty()) {
    fabric.guesses.push_back(fmt::format("The CPU is taken for {}; --cpu names another.", id));
    return catalog_part<CpuPart>(id);
  }
  const std::string_view id = typical_host(fabric.spec.gpu, machine.cpu.vendor == "GenuineIntel");
  fabric.warnings.add(
      fmt::format("the CPU is unknown, so {} is assumed; it sets the speed of "
                  "traffic through the host, so name yours with --cpu",
                  id));
  return catalog_part<CpuPart>(id);
}

}  // namespace fabricast
