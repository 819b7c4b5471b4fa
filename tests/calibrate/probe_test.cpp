#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "calibrate/logs/log.hpp"
#include "calibrate/probe/host/session.hpp"
#include "calibrate/probe/host/sysfs.hpp"
#include "calibrate/probe/host/worker.hpp"
#include "calibrate/probe/measure/plan.hpp"
#include "calibrate/probe/measure/report.hpp"
#include "tests/calibrate/simulated_device.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::probe {
namespace {

using namespace std::chrono_literals;
using testing::TempFolder;

TEST_CASE("the probe's summary is the median and the middle half, which an outlier leaves alone") {
  const Summary summary = summarise({11us, 1000us, 9us, 10us, 8us});
  CHECK(summary.median.count() == 10);
  CHECK(summary.spread == doctest::Approx(0.2));
  CHECK(summarise({1us, 2us}).median.count() == 1.5);
  CHECK(summarise({7us}).spread == 0);
}

TEST_CASE("the probe's JSON holds any text") {
  const Json json = Json::object({{"name", "a \"b\"\\\n\t\xff"}, {"none", std::nan("")}});
  const Value parsed = parse_json(json.text(), "probe.json");
  CHECK(parsed.at("name").as_text() == "a \"b\"\\\n\t\u00ff");
  CHECK(parsed.at("none").is(Value::Kind::null));
}

TEST_CASE("the probe expects what each collective is defined to deliver") {
  const auto blocks = [](Operation operation, int rank) {
    std::string text;
    for (const ExpectedBlock& block : expected_output({operation, 3, 48}, rank)) {
      text += fmt::format("out[{}+{}]=r{}+{}[{}] ", block.output_offset, block.count,
                          block.first_rank, block.ranks, block.input_offset);
    }
    return text;
  };
  CHECK(blocks(Operation::all_reduce, 1) == "out[0+12]=r0+3[0] ");
  CHECK(blocks(Operation::reduce_scatter, 2) == "out[0+4]=r0+3[8] ");
  CHECK(blocks(Operation::all_gather, 1) == "out[0+4]=r0+1[0] out[4+4]=r1+1[0] out[8+4]=r2+1[0] ");
  CHECK(blocks(Operation::all_to_all, 1) == "out[0+4]=r0+1[4] out[4+4]=r1+1[4] out[8+4]=r2+1[4] ");
  CHECK(blocks(Operation::send_recv, 0) == "out[0+12]=r2+1[0] ");
  CHECK(blocks(Operation::broadcast, 2) == "out[0+12]=r0+1[0] ");
  CHECK(blocks(Operation::reduce, 0) == "out[0+12]=r0+3[0] ");
  CHECK(blocks(Operation::reduce, 1).empty());
}

Layout layout_with(int gpus, bool p2p) {
  Layout layout{.gpus = gpus, .smallest_memory = std::size_t{8} << 30U};
  for (int gpu = 0; gpu < gpus && p2p; ++gpu) {
    layout.peers.at(gpu).set().reset(gpu);
  }
  return layout;
}

std::string series_name(const Test& test) { return test.series; }

std::set<std::string> series_of(const Layout& layout,
                                std::string (*name)(const Test&) = series_name) {
  std::set<std::string> names;
  for (const Test& test : make_plan(layout, false).tests) {
    names.insert(name(test));
  }
  return names;
}

TEST_CASE("the probe plans only what the machine allows") {
  CHECK(series_of(layout_with(1, false)).contains("gemm"));
  CHECK_FALSE(series_of(layout_with(1, false), feature_of).contains("NCCL"));
  CHECK_FALSE(series_of(layout_with(4, false), feature_of).contains("P2P"));
  CHECK(series_of(layout_with(4, false)).contains("across_staged"));
  Layout layout = layout_with(4, true);
  CHECK_FALSE(series_of(layout).contains("all_reduce_ring_ll128"));
  CHECK_FALSE(series_of(layout).contains("all_to_far_host_engine"));
  layout.nvls = true;
  layout.numa_node[3] = 1;
  CHECK(series_of(layout).contains("all_reduce_nvls"));
  CHECK(series_of(layout).contains("all_to_far_host_engine"));
  CHECK(2 * make_plan(layout, true).tests.size() < make_plan(layout, false).tests.size());
}

TEST_CASE("every planned test fits its GPUs, and no copy follows NCCL's start") {
  for (const int gpus : {2, 3, 7, most_gpus}) {
    const Layout layout = layout_with(gpus, true);
    bool nccl_started = false;
    int faults = 0;
    for (const Test& test : make_plan(layout, gpus == most_gpus).tests) {
      if (const auto* collective = std::get_if<Collective>(&test.what)) {
        nccl_started = true;
        faults += collective->bytes == 0 ||
                  collective->bytes % (sizeof(float) * collective->ranks) != 0 ||
                  collective->bytes > layout.smallest_memory / 8;
      } else if (const auto* copy = std::get_if<Copy>(&test.what)) {
        faults +=
            nccl_started ||
            std::any_of(copy->flows.begin(), copy->flows.end(), [&](const Flow& flow) {
              return flow.src == flow.dst || std::max({flow.src, flow.dst, flow.host_near}) >= gpus;
            });
      }
    }
    CHECK(faults == 0);
  }
}

TEST_CASE("the probe reads the PCIe path, ACS, NUMA nodes and CPU from sysfs") {
  const TempFolder root;
  std::string folder = "sys/devices/pci0000:00";
  for (const char* id : {"0000:00:01.0", "0000:01:00.0", "0000:02:08.0", "0000:03:00.0"}) {
    folder.append("/").append(id);
    root.write(folder + "/vendor", "0x10de\n");
    root.write(folder + "/max_link_speed", "32.0 GT/s PCIe\n");
    root.write(folder + "/max_link_width", "16\n");
  }
  root.write(folder + "/current_link_speed", "2.5 GT/s\n");
  root.write(folder + "/current_link_width", "8\n");
  root.write(folder + "/numa_node", "2\n");
  // Another capability at 0x100 leads to ACS at 0x140, with requests redirected.
  std::string config(4096, '\0');
  config[0x100] = 1;
  config[0x103] = 0x14;
  config[0x140] = 0x0d;
  config[0x146] = 0x1d;
  root.write(folder + "/../config", config);
  root.write(folder + "/../../config", config.substr(0, 64));
  std::filesystem::create_directories(root.path("sys/bus/pci/devices"));
  std::filesystem::create_directory_symlink(root.path(folder),
                                            root.path("sys/bus/pci/devices/0000:03:00.0"));
  root.write("sys/devices/system/node/online", "1-2\n");
  root.write("sys/devices/system/node/node1/cpulist", "\n");
  root.write("sys/devices/system/node/node2/cpulist", "8-9,24\n");
  root.write("sys/devices/system/cpu/cpu8/topology/physical_package_id", "1\n");
  root.write("proc/cpuinfo",
             "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel name\t: AMD EPYC 9554\nmodel\t\t: "
             "17\nflags\t\t: fpu hypervisor\n");

  const Sysfs sysfs(root.path());
  const std::vector<PciDevice> path = sysfs.path_to("0000:03:00.0");
  REQUIRE(path.size() == 4);
  CHECK(path[0].bus_id == "0000:00:01.0");
  CHECK_FALSE(path[1].acs.has_value());
  CHECK(path[2].acs == true);
  CHECK(path[3].vendor == 0x10de);
  CHECK(path[3].trained.generation == 1);
  CHECK(path[3].trained.lanes == 8);
  CHECK(path[3].capable.generation == 5);
  CHECK(sysfs.numa_node_of("0000:03:00.0") == 2);
  REQUIRE(sysfs.numa_nodes().size() == 1);
  CHECK(sysfs.numa_nodes()[0].socket == 1);
  CHECK(sysfs.numa_nodes()[0].cpus == std::vector{8, 9, 24});
  CHECK(sysfs.cpu().model == 17);
  CHECK(sysfs.cpu().name == "AMD EPYC 9554");
  CHECK(sysfs.cpu().virtual_machine);
  CHECK(sysfs.path_to("0000:99:00.0").empty());
  CHECK(sysfs.numa_node_of("0000:99:00.0") == -1);
}

/// Lets a test spoil the collectives.
class FaultyDevice : public testing::SimulatedDevice {
 public:
  using Fault = std::function<void(const Collective&, Timings&)>;
  FaultyDevice(const Fabric& fabric, Fault fault)
      : SimulatedDevice(fabric, {}), fault_(std::move(fault)) {}

  using SimulatedDevice::time;
  Timings time(const Collective& test, int rounds) override {
    Timings timings = SimulatedDevice::time(test, rounds);
    fault_(test, timings);
    return timings;
  }

 private:
  Fault fault_;
};

struct Finished {
  Outcome outcome;
  Log log;

  [[nodiscard]] std::size_t rows_of(fabricast::Operation operation) const {
    const auto run = std::find_if(log.runs.begin(), log.runs.end(), [&](const CollectiveRun& each) {
      return each.operation == operation;
    });
    return run == log.runs.end() ? 0 : run->rows.size();
  }
};

Session session_in(const TempFolder& folder) {
  return {.output = folder.path("probe.json"),
          .quick = true,
          .timeout = 60s,
          .progress = [](std::size_t, std::size_t, const std::string&) {},
          .warn = [](const std::string&) {}};
}

Finished run_with(const FaultyDevice::Fault& fault) {
  const TempFolder folder;
  const Fabric fabric(parse_fabric_spec(
      "gpu = 'l40s'\n[[cpu]]\nname = 'cpu0'\nmodel = 'epyc-genoa'\ngpus = '0-1'\n", "two.toml"));
  Session session = session_in(folder);
  session.make_device = [&] { return std::make_unique<FaultyDevice>(fabric, fault); };
  folder.write("probe.json", "earlier");
  const Outcome outcome = run_session(session);
  CHECK(read_text_file(session.output + ".old") == "earlier");
  return {outcome, load_log(session.output)};
}

TEST_CASE("a sweep that fails, crashes or corrupts data is recorded, and the probe goes on") {
  const Finished run = run_with([](const Collective& test, Timings& timings) {
    if (test.operation == Operation::all_gather && test.bytes > 1024) {
      throw std::runtime_error("out of memory");
    }
    if (test.operation == Operation::all_to_all) {
      std::raise(SIGKILL);
    }
    timings.verified = !test.graph || test.bytes > 1024;
  });
  CHECK(run.log.failures ==
        std::vector<std::string>{"all_gather: out of memory", "all_to_all: crashed: Killed"});
  CHECK(run.outcome.failed == 3);
  CHECK(run.rows_of(fabricast::Operation::all_gather) == 1);
  CHECK(run.rows_of(fabricast::Operation::send_recv) == 5);
  CHECK(run.log.runs.back().validation_failed);
}

TEST_CASE("NCCL is given up after three failures, and the copies are kept") {
  const Finished run =
      run_with([](const Collective&, Timings&) { throw std::runtime_error("no"); });
  REQUIRE(run.log.failures.size() == 3);
  CHECK_CONTAINS(run.log.failures[2], "the remaining NCCL tests were left out");
  CHECK_FALSE(run.log.copies.empty());
}

TEST_CASE("an interruption during a hung test keeps what was measured") {
  const Finished run = run_with([](const Collective& test, Timings&) {
    if (test.operation == Operation::send_recv) {
      kill(getppid(), SIGTERM);
      pause();
    }
  });
  CHECK(run.outcome.interrupted);
  CHECK(run.outcome.measured > 0);
  CHECK_CONTAINS(run.log.warnings.messages().back(), "stopped before");
}

TEST_CASE("a worker that hangs is stopped, and one sees the variables it was given") {
  const StopSignals stop;
  Worker worker(
      {{"NCCL_ALGO", "tree"}},
      [](const Worker::Send& send) {
        send(std::getenv("NCCL_ALGO"));
        pause();
      },
      stop);
  CHECK(worker.receive(60s) == "tree");
  CHECK_CONTAINS(testing::error_of<WorkerFailed>([&] { return worker.receive(1ms); }), "hung");
}

TEST_CASE("a result that was sent before an interruption still arrives") {
  const StopSignals stop;
  Worker worker(
      {},
      [](const Worker::Send& send) {
        send("result");
        kill(getppid(), SIGTERM);
        pause();
      },
      stop);
  pollfd signalled{stop.descriptor(), POLLIN, 0};
  REQUIRE(poll(&signalled, 1, 60'000) == 1);
  CHECK(worker.receive(60s) == "result");
  CHECK_THROWS_AS(worker.receive(60s), Interrupted);
}

TEST_CASE("with no GPU the probe says so and leaves an older file alone") {
  const TempFolder folder;
  Session session = session_in(folder);
  folder.write("probe.json", "older");
  session.make_device = []() -> std::unique_ptr<Device> { throw NoGpu("no driver"); };
  CHECK(testing::error_of<NoGpu>([&] { return run_session(session); }) == "no driver");
  CHECK(read_text_file(session.output) == "older");
}

}  // namespace
}  // namespace fabricast::probe
