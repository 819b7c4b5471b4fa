#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "topologies/catalog/catalog.hpp"
#include "topologies/spec/fabric_spec.hpp"
#include "topologies/spec/wiring.hpp"

namespace fabricast::testing {

/// Valid fabrics in which every GPU reaches every other. A seed always gives the same ones.
class RandomFabrics {
 public:
  explicit RandomFabrics(unsigned seed) : random_(seed) {}

  /// With 1 to `most_gpus_in_all` GPUs.
  FabricSpec next(int most_gpus_in_all = 16) {
    FabricSpec spec{.id = "random", .name = R"(A "random" \ fabric)", .gpu = any_part<GpuPart>()};
    if (one_in(4)) {
      spec.gpu.memory = gib(between(8, 300) / 3.0);
      spec.gpu.bf16 = tflops(between(500, 9000) / 10.0);
    }
    spec.cluster.nodes = one_in(5) ? between(1, std::min(3, most_gpus_in_all)) : 1;
    spec.gpu_count = between(1, most_gpus_in_all / spec.cluster.nodes);
    add_tree(spec);
    add_nvlink(spec);
    add_settings(spec);
    return spec;
  }

 private:
  // The standard's distributions differ between libraries; its engines do not.
  int between(int lowest, int highest) {
    return lowest + static_cast<int>(random_() % static_cast<unsigned>(highest - lowest + 1));
  }
  bool one_in(int cases) { return between(1, cases) == 1; }

  template <class Item>
  Item& any_of(std::vector<Item>& items) {
    return items[between(0, static_cast<int>(items.size()) - 1)];
  }

  template <class Part>
  Part any_part() {
    std::vector<std::string> ids = catalog_ids<Part>();
    return catalog_part<Part>(any_of(ids));
  }

  LinkSpec any_link() {
    if (one_in(8)) {
      return {.bandwidth = gb_per_s(between(30, 900) / 7.0),
              .latency = microseconds(between(0, 20) / 7.0)};
    }
    if (one_in(4)) {
      return {.generation = between(3, 6), .lanes = 4 << between(0, 2), .count = between(1, 2)};
    }
    return {};
  }

  void add_tree(FabricSpec& spec) {
    CpuPart cpu = any_part<CpuPart>();
    cpu.lanes = std::max(cpu.lanes, 32 * (spec.gpu_count + 4));
    std::vector<std::string> hubs;
    for (int left = between(1, std::min(2, cpu.most_sockets)); left > 0; --left) {
      hubs.push_back(fmt::format("cpu{}", spec.cpus.size()));
      spec.cpus.push_back(
          {.name = hubs.back(), .part = cpu, .numa_nodes = between(1, 2), .port = any_link()});
    }
    for (int left = between(0, 4); left > 0; --left) {
      SwitchSpec chip{.name = fmt::format("sw{}", spec.switches.size()),
                      .parent = any_of(hubs),
                      .uplink = any_link(),
                      .port = any_link()};
      if (!one_in(4)) {
        chip.part = any_part<SwitchPart>();
        chip.part->lanes.reset();
      }
      hubs.push_back(chip.name);
      spec.switches.push_back(chip);
    }
    for (int gpu = 0; gpu < spec.gpu_count; ++gpu) {
      const bool direct = spec.switches.empty() || one_in(4);
      (direct ? any_of(spec.cpus).gpus : any_of(spec.switches).gpus).push_back(gpu);
    }
    if (spec.switches.size() > 1 && one_in(3)) {
      spec.links.push_back({"sw0", spec.switches.back().name, any_link()});
    }
  }

  void add_nvlink(FabricSpec& spec) {
    if (spec.gpu.nvlinks == 0) {
      return;
    }
    std::vector<std::string> kinds{"none", "switch", "pairs"};
    if (spec.gpu_count <= spec.gpu.nvlinks + 1) {
      kinds.emplace_back("mesh");
    }
    if (spec.gpu_count == 8 && spec.gpu.nvlinks >= 4) {
      kinds.emplace_back("cube-mesh");
    }
    spec.nvlink = read_nvlink(Value::table({{"kind", any_of(kinds)}}), spec.gpu, spec.gpu_count);
    if (!spec.nvlink.edges.empty() && one_in(3)) {
      spec.nvlink.kind = NvlinkKind::custom;
      spec.nvlink.edges.pop_back();
    }
    if (spec.nvlink.kind == NvlinkKind::nvswitch && one_in(2)) {
      spec.cluster.nvlink_nodes = spec.cluster.nodes;
    }
  }

  void add_settings(FabricSpec& spec) {
    spec.pcie = {.p2p = !one_in(3), .acs = one_in(5)};
    if (one_in(5)) {
      spec.pcie.generation = between(3, 5);
    }
    if (spec.cluster.nodes > 1) {
      spec.cluster.nics = between(1, spec.gpu_count);
      spec.cluster.nic_bandwidth = gb_per_s(12.5 * between(1, 8));
      spec.cluster.oversubscription = between(2, 4) / 2.0;
      spec.cluster.gpudirect = !one_in(4);
    }
    if (one_in(3)) {
      spec.collectives.version = Version{2, between(18, 30), between(0, 3)};
      spec.collectives.launch = static_cast<Launch>(between(0, 3));
      spec.collectives.p2p_level = static_cast<P2pLevel>(between(0, 4));
      spec.collectives.channels = between(1, 8);
    }
    if (one_in(3)) {
      spec.cost = {between(1, 1000000) / 3.0, watts(between(1, 30000) / 3.0)};
      spec.calibration = {
          {"a log"}, {{"pcie_efficiency.zen4", {between(60, 95) / 99.0, 0.02, Basis::calibrated}}}};
    }
  }

  std::mt19937 random_;
};

}  // namespace fabricast::testing
