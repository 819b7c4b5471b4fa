#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"
#include "topologies/graph/fabric.hpp"
#include "topologies/spec/doubtful_figures.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast::testing {
namespace {

using Overrides = std::vector<std::string>;

FabricSpec preset(const std::string& name, const Overrides& overrides = {}) {
  return load_fabric_spec({.fabric = name, .overrides = overrides});
}

std::string warnings_for(const Overrides& overrides) {
  return join(preset("dual-switch-144", overrides).warnings.messages(), "\n");
}

std::string doubts_in_file(const std::string& lines) {
  return join(parse_fabric_spec("extends = 'hgx-h100'\n" + lines, "f.toml").warnings.messages(),
              "\n");
}

std::string doubts_about(const std::string& key, const std::string& text) {
  return join(doubtful_figures(Value::table({{key, text}})).messages(), "\n");
}

Overrides own_values(const FabricSpec& spec) {
  Overrides all;
  const auto add = [&](const std::string& prefix, const Value& figures) {
    for (const auto& [key, figure] : figures.entries()) {
      all.push_back(fmt::format("{}.{}={}", prefix, key, figure.as_text()));
    }
  };
  add("gpu", figures_of(spec.gpu));
  add("cpu.cpu0.model", figures_of(spec.cpus.front().part));
  if (!spec.switches.empty() && spec.switches.front().part) {
    add("switch.sw0.model", figures_of(*spec.switches.front().part));
  }
  add("pcie", Value::table({{"p2p", spec.pcie.p2p}, {"acs", spec.pcie.acs}}));
  add("cluster", Value::table({{"nodes", spec.cluster.nodes},
                               {"nics", spec.cluster.nics},
                               {"nic_bandwidth", exact_text(spec.cluster.nic_bandwidth)},
                               {"latency", exact_text(spec.cluster.latency)},
                               {"oversubscription", spec.cluster.oversubscription}}));
  return all;
}

}  // namespace

TEST_CASE("a figure overridden with its own value changes nothing") {
  RandomFabrics fabrics(11);
  for (int round = 0; round < 8; ++round) {
    const std::string file = write_fabric_spec(fabrics.next(8));
    const FabricSpec spec = parse_fabric_spec(file, "f.toml");
    for (const std::string& assignment : own_values(spec)) {
      INFO(assignment);
      CHECK(write_fabric_spec(parse_fabric_spec(file, "f.toml", {assignment})) ==
            write_fabric_spec(spec));
    }
  }
  // Its links are slower than others of their generation.
  CHECK(preset("nvlink-pairs", {"gpu=a40", "gpu.nvlink_generation=3"}).gpu ==
        catalog_part<GpuPart>("a40"));
}

TEST_CASE("two AMD GPUs share one xGMI link, however many the server has") {
  CHECK(preset("mi300x-8").nvlink.edges.size() == 28);
  CHECK(preset("mi300x-8").nvlink.edges.front().links == 1);
  CHECK(preset("nvlink-mesh-4", {"gpu=mi355x"}).nvlink.edges.front().links == 1);
  const Rate pair = Fabric(preset("mi300x-8")).route(0, 7).bandwidth;
  CHECK(pair > gb_per_s(32));
  CHECK(pair < gb_per_s(64));
}

TEST_CASE("four-way bridges make two islands with six links a pair") {
  const FabricSpec spec = preset("h200-nvl-4way");
  CHECK(spec.nvlink.edges.size() == 12);
  CHECK(spec.nvlink.edges.back() == NvlinkEdge{6, 7, 6});
  CHECK(Fabric(spec).path_class(0, 3) == PathClass::nvl);
  CHECK(Fabric(spec).path_class(3, 4) == PathClass::sys);
}

TEST_CASE("a server is found by the name on its quote") {
  CHECK(preset("Dell PowerEdge XE9680").id == "dell-xe9680");
  CHECK(preset("SR675 V3").id == "lenovo-sr675-v3");
  CHECK(preset("ESC8000A-E13").id == "asus-esc8000a-e13");
  CHECK(preset("ESC8000A-E13P").switches.at(1).same_chip_as == "sw0");
  CHECK_CONTAINS(preset("ESC8000A-E13").warnings.messages().at(0), "rests on a product page");
}

TEST_CASE("a switch that is itself a NIC needs no lanes for it") {
  const auto warnings_with = [](const std::string& nics) {
    return join(preset("connectx8-board", {"cluster.nics=" + nics}).warnings.messages(), "\n");
  };
  CHECK_FALSE(contains(warnings_with("4"), "spare lanes"));
  CHECK_CONTAINS(warnings_with("8"), "spare lanes");
}

TEST_CASE("a network sets the NICs' rate unless the file does") {
  const Overrides slingshot{"cluster.nodes=2", "cluster.network=slingshot"};
  CHECK(preset("direct-attach-2s", slingshot).cluster.nic_bandwidth == gb_per_s(25));
  CHECK(preset("hgx-h100", slingshot).cluster.nic_bandwidth == gb_per_s(50));
}

TEST_CASE("more lanes than a paired socket has are accepted with a warning") {
  CHECK(warnings_for({}).empty());
  CHECK_CONTAINS(warnings_for({"cpu.cpu0.port.count=6", "switch.sw0.gpus=1-3", "cpu.cpu0.gpus=0"}),
                 "need 112 lanes, but beside another socket epyc-turin has only 80");
  CHECK(warnings_for({"cpu.cpu0.port.count=6", "switch.sw0.gpus=1-3", "cpu.cpu0.gpus=0",
                      "cpu.model.lanes=160"})
            .empty());
}

TEST_CASE("a name that picks no fitted parameters is named") {
  CHECK_CONTAINS(warnings_for({"gpu.architecture=hoper"}),
                 "gpu.architecture 'hoper' has no fitted");
  CHECK_CONTAINS(warnings_for({"cpu.model.family=zen9"}), "cpu.model.family 'zen9' has no fitted");
  CHECK_CONTAINS(warnings_for({"calibration.parameters.gemm_bandwidth.hopper=0.8"}),
                 "uses the calibrated gemm_bandwidth.hopper");
  CHECK_CONTAINS(warnings_for({"calibration.parameters.gemm_bandwidth.zen9=0.8"}),
                 "uses the calibrated gemm_bandwidth.zen9");
  CHECK(warnings_for({"gpu.architecture=next", "calibration.parameters.gemm_bandwidth.next=0.8"})
            .empty());
  CHECK_CONTAINS(warnings_for({"cluster.nics=1000"}), "no server has 1000 for 8 GPUs");
}

TEST_CASE("a figure that could be meant otherwise is named with its reading") {
  CHECK_CONTAINS(doubts_in_file("[cost]\npower = 6.5"), "f.toml:3: power: '6.5' is read as 6.5 W");
  CHECK_CONTAINS(doubts_in_file("[cost]\npower = '6.500 W'"), "read as 6.5, not 6500");
  CHECK_CONTAINS(doubts_in_file("[cost]\nprice = '128.000'"), "read as 128, not 128000");
  CHECK_CONTAINS(doubts_in_file("[cost]\nprice = 128.500"), "the price is read as 128.5");
  CHECK_CONTAINS(doubts_in_file("[serving]\nmax_batch_tokens = 8.000"), "read as 8, not 8000");
  CHECK_CONTAINS(doubts_in_file("gpu.memory = '80 Gb'"), "read as 80 GB");
  CHECK_CONTAINS(doubts_about("sizes", "1M,1Gb"), "'1Gb' is read as 1 GB");
  CHECK_CONTAINS(doubts_about("concurrency", "1,024"), "a list of 2: 1 and 024");
  CHECK_CONTAINS(doubts_about("concurrency", "8,192"), "a list of 2");
  CHECK(doubts_in_file("gpu.power = 72\ncost = { price = 128000, power = '6.5 kW' }").empty());
  for (const char* clear :
       {"1,128", "1,64,256", "0.5,0.125", "400 Gb/s", "1GB,1gb", "1.125 GB/s"}) {
    CHECK(doubts_about("any", clear).empty());
  }
}

}  // namespace fabricast::testing
