#include <algorithm>
#include <tuple>

#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/topologies/random_fabric.hpp"
#include "topologies/graph/fabric.hpp"
#include "topologies/spec/load.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast::testing {
namespace {

using Overrides = std::vector<std::string>;

FabricSpec preset(const std::string& name, const Overrides& overrides = {}) {
  return load_fabric_spec({.fabric = name, .overrides = overrides});
}

std::string refusal(const std::string& name, const Overrides& overrides) {
  return error_of([&] { return preset(name, overrides); });
}

/// `lines` start at line 2 of a file that extends the dual-switch server.
FabricSpec variant(const std::string& lines) {
  return parse_fabric_spec("extends = 'dual-switch-144'\n" + lines, "f.toml");
}

std::string refusal(const std::string& lines) {
  return error_of([&] { return variant(lines); });
}

template <class Part>
void check_catalog() {
  for (const std::string& id : catalog_ids<Part>()) {
    INFO(id);
    const Part& part = catalog_part<Part>(id);
    const Value figures = figures_of(part);
    for (const std::string& key : part.provenance.assumed) {
      CHECK(figures.find(key) != nullptr);
    }
    CHECK((!part.provenance.source.empty() || !part.provenance.assumed.empty()));
    CHECK(read_part<Part>(figures).power == part.power);
    CHECK(write_part(part).as_text() == id);
  }
}

}  // namespace

TEST_CASE("every catalog part loads and says where its figures come from") {
  check_catalog<GpuPart>();
  check_catalog<CpuPart>();
  check_catalog<SwitchPart>();
  CHECK(catalog_part<GpuPart>("H100_SXM").nvlinks == 18);
}

TEST_CASE("every preset is a working fabric, alone and in a cluster") {
  for (const std::string& name : preset_names()) {
    INFO(name);
    const FabricSpec spec = preset(name, {"cluster.nodes=36"});
    CHECK(Fabric(spec).path_class(0, 36 * spec.gpu_count - 1) == PathClass::net);
    CHECK(Fabric(preset(name, {"cluster.nodes=1"})).gpu_count() == spec.gpu_count);
  }
  CHECK(Fabric(preset("GB200_NVL72")).gpu_count() == 72);
}

TEST_CASE("the PCIe presets differ only in their fabric") {
  const FabricSpec dual = preset("dual-switch-144");
  for (const char* name : {"single-hop-320", "single-switch-144", "direct-attach-2s"}) {
    const FabricSpec other = preset(name);
    CHECK(other.gpu == dual.gpu);
    CHECK(other.cpus.size() == 2);
    CHECK(other.cpus[1].part == dual.cpus[1].part);
  }
}

TEST_CASE("extends merges tables by key and arrays by name, relative to each file") {
  const TempFolder folder;
  folder.write("base/a.toml", R"(extends = "dual-switch-144"
name = "A"
pcie = { acs = true, generation = 4 }
[[link]]
between = ["sw0", "sw1"]
lanes = 8
[[switch]]
name = "sw1"
uplink = { count = 2 })");
  const FabricSpec spec = preset(folder.write("b.toml", R"(extends = "base/a.toml"
gpu = { memory = "48 GB" }
pcie.generation = "Gen3"
[[link]]
between = ["SW1", "sw0"]
count = 2
[[switch]]
name = "SW1"
uplink = { lanes = "x8" }
[[switch]]
name = "sw2"
parent = "sw1"
gpus = [8, 9])"));
  CHECK(spec.name == "b");
  CHECK(spec.gpu.id == "rtx-pro-6000-server");
  CHECK(spec.gpu.memory == gigabytes(48));
  CHECK(spec.pcie == PcieSpec{.p2p = true, .acs = true, .generation = 3});
  CHECK(spec.switches.at(1).uplink == LinkSpec{.lanes = 8, .count = 2});
  CHECK(spec.switches.at(2).parent == "SW1");
  CHECK(spec.links.size() == 1);
  CHECK(spec.links[0].link == LinkSpec{.lanes = 8, .count = 2});
  CHECK(spec.gpu_count == 10);
}

TEST_CASE("overrides reach tables, one entry of an array, all of them, and parts") {
  const FabricSpec spec = preset(
      "dual-switch-144", {"gpu=RTX_4090", "cpu.model=epyc-rome", "switch.sw1.parent = cpu0",
                          "switch.sw0.uplink.count=2", "switch.sw0.model.latency=1 us",
                          "switch.port={lanes=8}", "collectives.version=2.30", "serving.requests=7",
                          "name=\"x=y\"", "calibration.parameters.pcie_efficiency.zen2=0.8"});
  CHECK_FALSE(spec.pcie.p2p);
  CHECK(spec.cpus[1].part.id == "epyc-rome");
  CHECK(spec.switches[1].parent == "cpu0");
  CHECK(spec.switches[0].uplink.count == 2);
  CHECK(spec.switches[1].uplink.count == 1);
  CHECK(spec.switches[0].part->latency == microseconds(1));
  CHECK(std::ranges::count(spec.switches[0].part->provenance.assumed, "latency") == 1);
  CHECK(spec.switches[1].port.lanes == 8);
  CHECK(spec.collectives.version == Version{2, 30, 0});
  CHECK(spec.serving.at("requests").as_count(1, 9) == 7);
  CHECK(spec.name == "x=y");
  CHECK(spec.calibration.parameters.at("pcie_efficiency.zen2").value == 0.8);
}

TEST_CASE("a link's later form replaces its earlier one, and both at once are refused") {
  const auto uplink = [](const std::vector<std::string>& overrides) {
    return preset("dual-switch-144", overrides).switches[0].uplink;
  };
  const std::string given = "switch.uplink.bandwidth=10 GB/s";
  CHECK(uplink({"switch.uplink.lanes=8", given}).bandwidth == gb_per_s(10));
  CHECK_FALSE(uplink({given, "switch.uplink.lanes=8"}).bandwidth);
  CHECK_CONTAINS(error_of([&] { return uplink({"switch.uplink={lanes=8,bandwidth='1 GB/s'}"}); }),
                 "remove one form");
}

TEST_CASE("NVLink follows the GPU, and switching it off leaves nothing behind") {
  CHECK(preset("hgx-h100", {"gpu=a100-sxm-80gb"}).nvlink.links == 12);
  CHECK(preset("nvlink-mesh-4").nvlink.edges.back() == NvlinkEdge{2, 3, 6});
  CHECK(preset("nvlink-pairs").nvlink.edges.back() == NvlinkEdge{6, 7, 12});
  CHECK(preset("dgx1-v100", {"nvlink.links=4"}).nvlink.edges.back() == NvlinkEdge{6, 7, 1});
  CHECK(preset("dgx1-v100", {"gpu.nvlink_generation=1"}).gpu.nvlink_bandwidth == gb_per_s(20));
  const FabricSpec off =
      preset("gb200-nvl72", {"nvlink.links=9", "nvlink.pairs=[[0, 1]]", "nvlink.kind=none"});
  CHECK(off.nvlink == NvlinkSpec());
  CHECK(off.cluster.nvlink_nodes == 1);
  CHECK(off.cluster.nics == 4);
}

TEST_CASE("a calibrated file's parameters apply to another fabric, the later over the earlier") {
  const TempFolder folder;
  const std::string first = folder.write("a.toml", R"(extends = "hgx-h100"
[calibration]
sources = ["a.log"]
parameters = { "pcie_efficiency.zen4" = 0.7, port_latency = { value = 0.2, uncertainty = 0.1 } })");
  const std::string second = folder.write("b.toml", "calibration.parameters.port_latency = 0.3");
  const FabricSpec spec =
      load_fabric_spec({.fabric = "single-hop-320", .calibrations = {first, second}});
  CHECK(spec.gpu.id == "rtx-pro-6000-server");
  CHECK(spec.calibration.sources == Overrides{"a.log"});
  CHECK(Fabric(spec).parameters().get("pcie_efficiency", "zen4") == 0.7);
  CHECK(Fabric(spec).parameters().get("port_latency") == 0.3);
  // A key that names no part stays with the architecture on which it was measured.
  const auto carried_to = [&](const char* fabric) {
    return load_fabric_spec({.fabric = fabric, .calibrations = {first}}).calibration.parameters;
  };
  CHECK(carried_to("hgx-h200").contains("port_latency"));
  CHECK_FALSE(carried_to("single-hop-320").contains("port_latency"));
  CHECK_CONTAINS(error_of([] {
                   return load_fabric_spec({.fabric = "hgx-h100", .calibrations = {"hgx-a100"}});
                 }),
                 "has no [calibration]");
}

TEST_CASE("an abstract network needs no GPU, CPU, model or parent") {
  const FabricSpec spec = parse_fabric_spec(R"([switch]
name = "hub"
gpus = "0-2999"
port = { bandwidth = "400 Gb/s", latency = "1 us" }
[[link]]
between = ["gpu3000", "hub"]
bandwidth = "1 GB/s")",
                                            "f.toml");
  CHECK(spec.gpu_assumed);
  CHECK(spec.gpu_count == 3001);
  CHECK(spec.switches[0].port.bandwidth == gb_per_s(50));
}

TEST_CASE("bad wiring is refused with its line, cause and fix") {
  const std::string sw0 = "[[switch]]\nname = 'sw0'\n";
  const std::string sw1 = "[[switch]]\nname = 'sw1'\n";
  CHECK_CONTAINS(refusal(sw1 + "gpus = '3-7'"),
                 "f.toml:4: gpus: GPU 3 is attached twice, to sw0 and to sw1");
  CHECK_CONTAINS(refusal(sw1 + "gpus = '5-7'"), "f.toml:4: gpus: GPU 5 is attached but GPU 4 is");
  CHECK_CONTAINS(refusal(sw1 + "gpus = '4-12'"),
                 "f.toml:2: switch: the links of sw1 need 160 lanes");
  CHECK_CONTAINS(refusal("[[cpu]]\nname = 'cpu0'\ngpus = '8-15'"), "cpu0 need 144 lanes");
  CHECK_CONTAINS(refusal("[[link]]\nbetween = ['sw0', 'sw1']\ncount = 5"), "sw0 need 160 lanes");
  CHECK_CONTAINS(refusal(sw0 + "parent = 'sw1'\n" + sw1 + "parent = 'sw0'"),
                 "f.toml:4: parent: the parents form a cycle (sw0 -> sw1 -> sw0)");
  CHECK_CONTAINS(refusal(sw0 + "parent = 'cpuu0'"), "unknown parent 'cpuu0'; did you mean 'cpu0'");
  CHECK_CONTAINS(refusal(sw0 + sw0), "f.toml:5: name: 'sw0' is already used at f.toml:2");
  CHECK_CONTAINS(refusal("[[switch]]\nname = 'gpu3'"), "cannot name a CPU or switch");
  CHECK_CONTAINS(refusal(sw0 + "port = { lanes = 12 }"), "1, 2, 4, 8, 16 or 32 lanes");
  CHECK_CONTAINS(refusal("[[link]]\nbetween = ['sw0', 'gpu8']"), "there is no GPU 8");
  CHECK_CONTAINS(refusal("[[link]]\nbetween = ['sw0', 'sw0']"), "to itself");
  CHECK_CONTAINS(refusal("link = [{ between = ['sw0', 'sw1'] }, { between = ['sw1', 'sw0'] }]"),
                 "linked twice");
}

TEST_CASE("bad keys, ids and figures are refused with a suggestion") {
  CHECK_CONTAINS(refusal("gpu = 'h100-sxn'"),
                 "f.toml:2: gpu: unknown GPU 'h100-sxn'; did you mean");
  CHECK_CONTAINS(refusal("[pcie]\nasc = true"), "f.toml:3: asc: unknown key 'asc'");
  CHECK_CONTAINS(refusal("format = 2\nnovelty = 1"), "has format 2");
  CHECK_CONTAINS(refusal("collectives.version = 2.30"),
                 "cannot be told from 2.30; put it in quotes");
  CHECK_CONTAINS(refusal("gpu.memory = 96"), "write it with its unit");
  CHECK_CONTAINS(refusal("cluster.oversubscription = nan"), "expected a number");
  CHECK_CONTAINS(refusal("dual-switch", {}), "did you mean 'dual-switch-144'");
  CHECK_CONTAINS(refusal("absent.toml", {}), "'absent.toml' is not found");
  CHECK_CONTAINS(refusal("hgx-h100", {"pcie.p2p"}), "write it like 'pcie.p2p=false'");
  CHECK_CONTAINS(refusal("hgx-h100", {"pcie.p2p=maybe"}), "--set pcie.p2p: expected true or false");
  CHECK_CONTAINS(refusal("hgx-h100", {"switch.sw9.parent=cpu0"}), "unknown switch 'sw9'");
  CHECK_CONTAINS(refusal("hgx-h100", {"gpu={memory='1 GB'}"}), "start from a catalog part");
  CHECK_CONTAINS(refusal("hgx-h100", {"cpu.model=threadripper-7000"}), "at most 1 of");
  CHECK_CONTAINS(refusal("hgx-h100", {"cluster.nodes=4096"}), "limit of 16384 GPUs");
  CHECK_CONTAINS(refusal("hgx-h100", {"cluster.nodes=2", "cluster.nics=0"}), "no route");
}

TEST_CASE("impossible NVLink is refused") {
  CHECK_CONTAINS(refusal("hgx-h100", {"gpu=l40s"}), "l40s has no NVLink");
  CHECK_CONTAINS(refusal("hgx-h100", {"nvlink.links=19"}), "has only 18 NVLinks");
  CHECK_CONTAINS(refusal("dgx1-v100", {"nvlink.kind=mesh"}), "needs 7 NVLinks on each");
  CHECK_CONTAINS(refusal("nvlink-mesh-4", {"nvlink.kind=cube-mesh"}), "needs 8 GPUs");
  CHECK_CONTAINS(refusal("nvlink-pairs", {"nvlink.pairs=[[0, 1], [1, 2]]"}),
                 "GPU 1 is in two pairs");
  CHECK_CONTAINS(
      refusal("dgx1-v100", {"nvlink.kind=custom", "nvlink.edges=[[0, 1, 4], [0, 2, 3]]"}),
      "GPU 0 uses 7 NVLinks but has 6");
  CHECK_CONTAINS(refusal("nvlink-pairs", {"cluster.nvlink_nodes=2"}), "only through NVSwitch");
}

TEST_CASE("files that extend one another in a loop are refused") {
  const TempFolder folder;
  folder.write("b.toml", "extends = 'a.toml'");
  CHECK_CONTAINS(refusal(folder.write("a.toml", "extends = 'b.toml'"), {}), "in a loop");
  CHECK_CONTAINS(refusal(folder.write("c.toml", "extends = './c.toml'"), {}), "in a loop");
}

TEST_CASE("a fabric written out and read back is the same") {
  RandomFabrics fabrics(1);
  for (int round = 0; round < 150; ++round) {
    const FabricSpec spec = fabrics.next();
    const std::string text = write_fabric_spec(spec, {"A comment\nof two lines\x7f"});
    INFO(text);
    const FabricSpec read = parse_fabric_spec(text, "random.toml");
    const auto parts = [](const FabricSpec& s) {
      return std::tie(s.id, s.name, s.gpu, s.gpu_assumed, s.gpu_count, s.cpus, s.switches, s.links,
                      s.pcie, s.nvlink, s.cluster, s.collectives, s.cost, s.calibration);
    };
    CHECK((parts(read) == parts(spec)));
  }
  const std::string serving = write_fabric_spec(variant("serving.cuda_graphs = false"));
  CHECK_FALSE(parse_fabric_spec(serving, "f").serving.at("cuda_graphs").as_bool());
}

}  // namespace fabricast::testing
