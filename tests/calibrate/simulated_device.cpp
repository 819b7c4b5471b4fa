#include "tests/calibrate/simulated_device.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/probe/measure/plan.hpp"
#include "calibrate/probe/measure/report.hpp"
#include "collectives/communicator.hpp"
#include "scenarios/workloads/kernels/kernel_model.hpp"

namespace fabricast::testing {
namespace {

int socket_of(const Fabric& fabric, int gpu) {
  return fabric.nodes().at(fabric.gpu_node(gpu).cpu).index;
}

Version nccl_of(const Fabric& fabric) {
  return fabric.spec().collectives.version.value_or(Version{2, 29, 0});
}

}  // namespace

SimulatedDevice::SimulatedDevice(Fabric fabric, const SimulatedProbe& options)
    : fabric_(std::move(fabric)), options_(options), random_(options.seed) {}

std::vector<probe::PciDevice> SimulatedDevice::path_to(int gpu) const {
  std::vector<probe::PciDevice> path;
  for (int node = gpu; fabric_.nodes()[node].parent >= 0; node = fabric_.nodes()[node].parent) {
    const auto link = std::find_if(
        fabric_.links().begin(), fabric_.links().end(),
        [&](const Link& each) { return each.a == node && each.b == fabric_.nodes()[node].parent; });
    probe::PciDevice device{.bus_id = fmt::format("0000:{:02x}:00.0", node + 1)};
    if (options_.shows_links) {
      device.trained = {link->generation, link->lanes};
      device.capable = {link->generation, 16};
    }
    probe::PciDevice port = device;
    port.bus_id = fmt::format("0000:00:{:02x}.0", node + 1);
    port.acs = options_.shows_links ? std::optional(fabric_.spec().pcie.acs) : std::nullopt;
    path.insert(path.begin(), {port, device});
  }
  return path;
}

probe::Machine SimulatedDevice::describe() {
  const FabricSpec& spec = fabric_.spec();
  const Version nccl = nccl_of(fabric_);
  probe::Machine machine{.simulated = true,
                         .nccl = 10000 * nccl.major + 100 * nccl.minor + nccl.patch};
  for (int gpu = 0; gpu < spec.gpu_count; ++gpu) {
    const int numa_node = fabric_.gpu_node(gpu).numa_node;
    machine.gpus.push_back({.name = spec.gpu.name,
                            .compute_capability = spec.gpu.compute_capability,
                            .memory_bytes = static_cast<std::size_t>(in_bytes(spec.gpu.memory)),
                            .numa_node = numa_node,
                            .path = path_to(gpu)});
    for (int peer = 0; peer < spec.gpu_count; ++peer) {
      if (peer != gpu && fabric_.peer_access(gpu, peer)) {
        machine.gpus.back().peers.push_back(peer);
      }
    }
    if (machine.numa_nodes.empty() || machine.numa_nodes.back().id != numa_node) {
      machine.numa_nodes.push_back({.id = numa_node, .socket = socket_of(fabric_, gpu)});
    }
  }
  return machine;
}

probe::NcclView SimulatedDevice::nccl_view() {
  const bool nvswitch = fabric_.spec().nvlink.kind == NvlinkKind::nvswitch;
  return {.nvswitch = nvswitch, .nvls = nvswitch && fabric_.spec().gpu.compute_capability >= 90};
}

Route SimulatedDevice::route_of(const probe::Flow& flow, bool p2p) const {
  if (flow.src == probe::host) {
    return fabric_.route_from_host(socket_of(fabric_, flow.host_near), flow.dst);
  }
  if (flow.dst == probe::host) {
    return fabric_.route_to_host(flow.src, socket_of(fabric_, flow.host_near));
  }
  return p2p ? fabric_.peer_route(flow.src, flow.dst)
             : fabric_.host_route(flow.src, flow.dst).value();
}

probe::Timings SimulatedDevice::noisy(const std::vector<Duration>& times, int rounds) {
  std::normal_distribution<double> normal;
  probe::Timings timings{.verified = true};
  for (const Duration time : times) {
    const double biased = in_us(time) * (1 + options_.noise * normal(random_));
    std::vector<probe::Microseconds>& samples = timings.samples.emplace_back(rounds);
    for (probe::Microseconds& sample : samples) {
      sample = probe::Microseconds(biased * (1 + options_.noise / 10 * normal(random_)));
    }
  }
  return timings;
}

probe::Timings SimulatedDevice::time(const probe::Copy& test, int rounds) {
  Engine engine(fabric_.resources());
  for (Tag tag = 0; tag < test.flows.size(); ++tag) {
    const Route route = route_of(test.flows[tag], test.p2p);
    engine.start_transfer(engine.add_path(route.usage, route.latency),
                          bytes(static_cast<double>(test.bytes)) * test.copies, tag);
  }
  std::vector<Duration> times(test.flows.size());
  while (const auto done = engine.next()) {
    times[done->tag] = done->time;
  }
  return noisy(times, rounds);
}

probe::Timings SimulatedDevice::time(const probe::CopyLatency& test, int rounds) {
  return noisy({route_of({test.src, test.dst}, test.p2p).latency}, rounds);
}

probe::Timings SimulatedDevice::time(const probe::ReadLatency& test, int rounds) {
  const Duration one_way = route_of({test.src, test.dst, test.dst}, true).latency;
  return noisy({2 * one_way + microseconds(fabric_.parameters().get("load_latency"))}, rounds);
}

probe::Timings SimulatedDevice::time(const probe::LocalCopy& test, int rounds) {
  const KernelModel kernels(fabric_.spec().gpu, fabric_.parameters());
  return noisy({kernels.elementwise(2 * bytes(static_cast<double>(test.bytes)))}, rounds);
}

probe::Timings SimulatedDevice::time(const probe::Gemm& test, int rounds) {
  const KernelModel kernels(fabric_.spec().gpu, fabric_.parameters());
  return noisy(
      {kernels.gemm({.tokens = 1.0 * test.m, .outputs = 1.0 * test.n, .inputs = 1.0 * test.k})},
      rounds);
}

probe::Timings SimulatedDevice::time(const probe::Collective& test, int rounds) {
  CollectiveRun run{.settings = fabric_.spec().collectives, .environment = environment_};
  apply_environment(run);
  run.settings.library = Library::nccl;
  run.settings.version = nccl_of(fabric_);
  run.settings.launch = test.graph ? Launch::graph : Launch::thread;
  const Communicator communicator(fabric_, {first_gpus(test.ranks)}, run.settings);
  const Operation operation = operation_names.parse(probe::name_of(test.operation), "");
  return noisy({communicator.run(operation, bytes(static_cast<double>(test.bytes))).time}, rounds);
}

std::string simulated_probe_output(const Fabric& fabric, const SimulatedProbe& options) {
  SimulatedDevice device(fabric, options);
  const probe::Machine machine = device.describe();
  probe::Layout layout = probe::layout_of(machine);
  layout.nvswitch = device.nccl_view().nvswitch;
  layout.nvls = device.nccl_view().nvls;
  const probe::Plan plan = probe::make_plan(layout, options.quick);
  probe::Report report{
      .quick = options.quick, .complete = true, .machine = probe::to_json(machine)};
  for (const probe::Test& test : plan.tests) {
    device.set_environment(test.environment);
    report.results.push_back(probe::measure(device, test, plan.rounds));
  }
  return report.text();
}

}  // namespace fabricast::testing
