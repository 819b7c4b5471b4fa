#include "calibrate/logs/probe_output/report.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "calibrate/logs/readers.hpp"
#include "calibrate/logs/scanning.hpp"
#include "topologies/import/pci_functions.hpp"

namespace fabricast {
namespace {

constexpr std::size_t most_probed_gpus = 128;
constexpr std::size_t longest_path = 64;

int generation_at(const Value& device, std::string_view key) {
  return device.at(key).as_count(0, 15);
}
int lanes_at(const Value& device, std::string_view key) { return device.at(key).as_count(0, 255); }

/// `port` is the one above the device, or the device itself where a virtual machine hides it.
ProbedHop hop_to(const Value& device, const Value& port) {
  constexpr int largest_id = 0xffff;
  return {.link = {.bus_id = device.at("bus_id").as_text(),
                   .generation = generation_at(device, "generation"),
                   .lanes = lanes_at(device, "lanes"),
                   .capable_generation = lesser_known(generation_at(device, "capable_generation"),
                                                      generation_at(port, "capable_generation")),
                   .capable_lanes = lesser_known(lanes_at(device, "capable_lanes"),
                                                 lanes_at(port, "capable_lanes"))},
          .pci_vendor = device.at("vendor").as_count(0, largest_id),
          .pci_device = device.at("device").as_count(0, largest_id)};
}

}  // namespace

bool is_probe_output(std::string_view text) { return contains(text, "\"fabricast-probe\""); }

Value parse_probe_report(std::string_view text, const std::string& file) {
  Value report = parse_pasted_json(text, file);
  const Value& format = report.at("format");
  if (format.as_count(1, 1'000'000) > 1) {
    format.fail(
        fmt::format("this probe output has format {}, and this fabricast reads format 1; "
                    "use a newer fabricast",
                    format.as_text()));
  }
  const Value& gpus = report.at("machine").at("gpus");
  if (gpus.items().empty() || gpus.items().size() > most_probed_gpus) {
    gpus.fail(fmt::format("expected 1 to {} GPUs; run the probe again", most_probed_gpus));
  }
  return report;
}

std::vector<ProbedHop> hops_to(const Value& gpu) {
  const std::vector<Value>& path = gpu.at("path").items();
  if (path.size() > longest_path) {
    gpu.fail(fmt::format("the path has more than the limit of {} devices", longest_path));
  }
  // Going up from the GPU, devices and the ports that they hang from take turns.
  std::vector<ProbedHop> hops;
  for (auto at = std::ssize(path) - 1; at > 0 || (at == 0 && hops.empty()); at -= 2) {
    const Value& port = path[std::max<std::ptrdiff_t>(0, at - 1)];
    ProbedHop hop = hop_to(path[at], port);
    hop.link.to_gpu = hops.empty();
    // A root port always has the CPU decide, so its ACS changes nothing.
    if (at > 1 && !port.at("acs").is(Value::Kind::null)) {
      hop.link.acs = port.at("acs").as_bool();
    }
    hops.insert(hops.begin(), std::move(hop));
  }
  return hops;
}

std::vector<std::vector<bool>> probed_peer_access(const Value& machine) {
  const std::vector<Value>& gpus = machine.at("gpus").items();
  std::vector<std::vector<bool>> access(gpus.size(), std::vector<bool>(gpus.size()));
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    access[gpu][gpu] = true;
    for (const Value& peer : gpus[gpu].at("peers").items()) {
      access[gpu][peer.as_count(0, static_cast<int>(gpus.size()) - 1)] = true;
    }
  }
  return access;
}

std::map<std::string, std::string> probed_variables(const Value& report, const Value* result) {
  std::map<std::string, std::string> variables;
  for (const Value* part : {&report.at("machine"), &report.at("nccl"), result}) {
    if (const Value* table = part != nullptr ? part->find("environment") : nullptr) {
      for (const auto& [name, value] : table->entries()) {
        variables[name] = value.as_text();
      }
    }
  }
  return variables;
}

Warnings probed_machine_warnings(const Value& machine, const std::string& file) {
  Warnings warnings;
  if (machine.at("simulated").as_bool()) {
    warnings.add(file + " comes from a simulated device, and is no measurement");
  }
  if (machine.at("cpu").at("virtual_machine").as_bool()) {
    warnings.add(
        file + " comes from a virtual machine, whose PCIe tree and link speeds may be fictitious");
  }
  return warnings;
}

}  // namespace fabricast
