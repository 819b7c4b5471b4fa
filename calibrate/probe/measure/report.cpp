#include "report.hpp"

#include <algorithm>

namespace fabricast::probe {
namespace {

using Members = std::vector<Json::Member>;

Json environment_json(const Environment& environment) {
  Members members;
  for (const auto& [name, value] : environment) {
    members.push_back({name, value});
  }
  return Json::object(members);
}

Json pci_json(const PciDevice& device) {
  return Json::object({{"bus_id", device.bus_id},
                       {"vendor", device.vendor},
                       {"device", device.device},
                       {"generation", device.trained.generation},
                       {"lanes", device.trained.lanes},
                       {"capable_generation", device.capable.generation},
                       {"capable_lanes", device.capable.lanes},
                       {"acs", device.acs}});
}

Json gpu_json(const Gpu& gpu) {
  return Json::object({{"name", gpu.name},
                       {"compute_capability", gpu.compute_capability},
                       {"memory_bytes", gpu.memory_bytes},
                       {"numa_node", gpu.numa_node},
                       {"iommu", gpu.iommu},
                       {"peers", Json::each(gpu.peers)},
                       {"path", Json::each(gpu.path, pci_json)}},
                      "\n   ");
}

Json numa_json(const NumaNode& node) {
  return Json::object({{"id", node.id}, {"socket", node.socket}});
}

Members with_time(Members members, const std::vector<Microseconds>& samples) {
  const Summary summary = summarise(samples);
  members.push_back({"time_us", summary.median.count()});
  members.push_back({"spread", summary.spread});
  return members;
}

Members members_of(const Copy& test, const Timings& timings) {
  std::vector<Json> flows;
  for (std::size_t i = 0; i < test.flows.size(); ++i) {
    const Flow& flow = test.flows[i];
    Members members{{"src", flow.src}, {"dst", flow.dst}, {"bytes", test.bytes * test.copies}};
    if (!flow.between_gpus()) {
      members.push_back({"host_near", flow.host_near});
    }
    flows.push_back(Json::object(with_time(members, timings.samples.at(i))));
  }
  return {{"test", "copy"},
          {"by_kernel", test.by_kernel},
          {"p2p", test.p2p},
          {"flows", Json::list(flows)}};
}

Members members_of(const CopyLatency& test, const Timings& timings) {
  return with_time(
      {{"test", "copy_latency"}, {"src", test.src}, {"dst", test.dst}, {"p2p", test.p2p}},
      timings.samples.at(0));
}

Members members_of(const ReadLatency& test, const Timings& timings) {
  return with_time({{"test", "read_latency"}, {"src", test.src}, {"dst", test.dst}},
                   timings.samples.at(0));
}

Members members_of(const LocalCopy& test, const Timings& timings) {
  return with_time({{"test", "local_copy"}, {"gpu", test.gpu}, {"bytes", test.bytes}},
                   timings.samples.at(0));
}

Members members_of(const Gemm& test, const Timings& timings) {
  return with_time(
      {{"test", "gemm"}, {"gpu", test.gpu}, {"m", test.m}, {"n", test.n}, {"k", test.k}},
      timings.samples.at(0));
}

Members members_of(const Collective& test, const Timings& timings) {
  return with_time({{"test", "collective"},
                    {"op", name_of(test.operation)},
                    {"ranks", test.ranks},
                    {"launch", test.graph ? "graph" : "thread"},
                    {"bytes", test.bytes}},
                   timings.samples.at(0));
}

}  // namespace

Summary summarise(std::vector<Microseconds> samples) {
  if (samples.empty()) {
    throw std::runtime_error("a test gave no samples");
  }
  std::sort(samples.begin(), samples.end());
  const auto quartile = [&](std::size_t quarters) {
    const std::size_t position = quarters * (samples.size() - 1);
    const Microseconds below = samples[position / 4];
    return below + (samples[(position + 3) / 4] - below) * (static_cast<double>(position % 4) / 4);
  };
  return {quartile(2), (quartile(3) - quartile(1)) / quartile(2)};
}

Json to_json(const Machine& machine) {
  return Json::object({{"simulated", machine.simulated},
                       {"driver", machine.driver},
                       {"cuda_driver", machine.cuda_driver},
                       {"cuda_runtime", machine.cuda_runtime},
                       {"nccl", machine.nccl},
                       {"environment", environment_json(machine.environment)},
                       {"cpu", Json::object({{"vendor", machine.cpu.vendor},
                                             {"name", machine.cpu.name},
                                             {"family", machine.cpu.family},
                                             {"model", machine.cpu.model},
                                             {"virtual_machine", machine.cpu.virtual_machine}})},
                       {"numa_nodes", Json::each(machine.numa_nodes, numa_json)},
                       {"gpus", Json::each(machine.gpus, gpu_json)}},
                      "\n  ");
}

Json to_json(const NcclView& view) {
  return Json::object({{"transports", Json::each(view.transports)},
                       {"environment", environment_json(view.environment)},
                       {"topology_xml", view.topology_xml}});
}

Json measure(Device& device, const Test& test, int rounds) {
  return std::visit(
      [&](const auto& what) {
        const Timings timings = device.time(what, rounds);
        Members members = members_of(what, timings);
        members.insert(members.begin(), {"series", test.series});
        members.push_back({"rounds", rounds});
        members.push_back({"verified", timings.verified});
        if (!test.environment.empty()) {
          members.push_back({"environment", environment_json(test.environment)});
        }
        return Json::object(members);
      },
      test.what);
}

bool shows_wrong_bytes(const Json& result) {
  return result.text().find(R"("verified": false)") != std::string::npos;
}

Json failure(const std::string& series, const std::string& cause) {
  return Json::object({{"series", series}, {"test", "failure"}, {"cause", cause}});
}

std::string Report::text() const {
  const Json whole = Json::object({{"format", 1},
                                   {"tool", "fabricast-probe"},
                                   {"quick", quick},
                                   {"complete", complete},
                                   {"machine", machine},
                                   {"nccl", nccl},
                                   {"results", Json::list(results, "\n  ")}},
                                  "\n ");
  return whole.text() + "\n";
}

}  // namespace fabricast::probe
