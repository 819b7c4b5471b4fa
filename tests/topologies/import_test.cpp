#include <fmt/core.h>

#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/imported.hpp"

namespace fabricast::testing {
namespace {

Imported from_smi(std::string_view text, const std::string& gpu = "l40s") {
  CHECK(detect_dump(text) == DumpKind::smi_topology);
  return imported(read_smi_topology(text, "dump"), {gpu, "epyc-genoa"});
}

Imported from_xml(const std::string& cpus, const std::string& gpu = "") {
  const std::string text = "$ cat topo.xml\n<system version='1'>\n" + cpus + "</system>\n$ ";
  CHECK(detect_dump(text) == DumpKind::nccl_topology);
  return imported(read_nccl_topology(text, "dump"), {gpu});
}

std::string cpu(int numa, const std::string& below) {
  return fmt::format(
      "<cpu numaid='{}' vendor='AuthenticAMD' familyid='175' modelid='17'>\n{}</cpu>\n", numa,
      below);
}

constexpr std::string_view gen4 = "link_speed='16.0 GT/s PCIe' link_width='16'";

std::string bridge(const std::string& below, std::string_view attributes = gen4) {
  return fmt::format("<pci class='0x060400' {}>\n{}</pci>\n", attributes, below);
}

/// An H100 SXM on the bus of its own number.
std::string gpu(int dev, const std::string& links = "", std::string_view attributes = gen4) {
  return fmt::format(
      "<pci busid='0000:0{0}:00.0' class='0x030200' vendor='0x10de' device='0x2330' "
      "{1}><gpu dev='{0}'>{2}</gpu></pci>\n",
      dev, attributes, links);
}

std::string nvlink(std::string_view bus, int count, std::string_view kind = "0x068000") {
  return fmt::format("<nvlink target='0000:{}:00.0' count='{}' tclass='{}'/>", bus, count, kind);
}

std::string uniform_table(int gpus, std::string_view label) {
  std::string text;
  for (int row = 0; row < gpus; ++row) {
    text += fmt::format("GPU{}", row);
    for (int column = 0; column < gpus; ++column) {
      text += fmt::format(" {}", row == column ? "X" : label);
    }
    text += " 0-11\n";
  }
  return text;
}

}  // namespace

TEST_CASE("nvidia-smi's table reads the same however it was pasted") {
  for (const char* text :
       {"\t\x1b[4mGPU0\tGPU1\tGPU2\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n"
        "GPU0\t X \tPIX\tSYS\t0-7\t0\t\tN/A\nGPU1\tPIX\t X \tSYS\t0-7\t0\t\tN/A\n"
        "GPU2\tSYS\tSYS\t X \t8-15\t1\t\tN/A\n\nLegend:\n  X = Self\n",
        "| GPU | GPU0 | GPU1 | GPU2 |\n|---|---|---|---|\n| **GPU0** | X | PIX | SOC |\n"
        "| GPU1 | PIX | X | SOC |\n| GPU2 | SOC | SOC | X |",
        "> [4mGPU0 GPU1 GPU2 NIC0 CPU Affinity[0m\n> GPU0 X PIX SYS NODE 0-3,8-11\n"
        "> GPU1 PIX X SYS NODE 0-3,8-11\n> GPU2 SYS SYS X SYS 4-7\n> NIC0 NODE NODE SYS X\n"}) {
    const Imported machine = from_smi(text);
    CHECK(machine.summary.switch_groups == std::vector<GpuList>{{0, 1}});
    CHECK(machine.summary.sockets == 2);
    CHECK(machine.path(1, 2) == PathClass::sys);
  }
}

TEST_CASE("a NUMA affinity that is no number still gives the GPUs, and a stated guess") {
  for (const char* affinity : {"N/A N/A", "0-63 0-1", "0-63", ""}) {
    const Imported machine = from_smi(
        fmt::format("GPU0 X NODE SYS {0}\nGPU1 NODE X SYS {0}\nGPU2 SYS SYS X {0}\n", affinity));
    CHECK(machine.spec().gpu_count == 3);
    CHECK(machine.path(0, 1) == PathClass::phb);
    CHECK(machine.path(0, 2) == PathClass::sys);
    CHECK_CONTAINS(machine.guesses, "taken for a socket");
  }
}

TEST_CASE("a virtual machine's SYS everywhere is not a socket for each GPU") {
  const Imported machine = from_smi(uniform_table(4, "SYS"));
  CHECK(machine.summary.sockets == 1);
  CHECK_CONTAINS(machine.warnings, "labels contradict the affinity");
}

TEST_CASE("uniform NVLinks are NVSwitch where a GPU could not have that many") {
  CHECK(from_smi(uniform_table(8, "NV12"), "a100-sxm-80gb").spec().nvlink ==
        NvlinkSpec{NvlinkKind::nvswitch, 12});
  CHECK(from_smi(uniform_table(4, "NV6"), "v100-sxm2").spec().nvlink.kind == NvlinkKind::nvswitch);
  const Imported mesh = from_smi(uniform_table(4, "NV6"), "h100-sxm");
  CHECK(mesh.spec().nvlink.kind == NvlinkKind::mesh);
  CHECK(mesh.summary.nvlinks == std::vector(4, 18));
  CHECK_CONTAINS(from_smi(uniform_table(2, "NV4"), "l40s").warnings, "check --gpu");
}

TEST_CASE("an NVSwitch board with a degraded GPU is no mesh, and the GPU is named") {
  const Imported board = from_smi(
      "GPU0 X NV18 NV18 NV17 0-11\nGPU1 NV18 X NV18 NV17 0-11\n"
      "GPU2 NV18 NV18 X NV17 0-11\nGPU3 NV17 NV17 NV17 X 0-11\n",
      "h100-sxm");
  CHECK(board.spec().nvlink == NvlinkSpec{NvlinkKind::nvswitch, 17});
  CHECK_CONTAINS(board.warnings, "GPU 3 has 17");
}

TEST_CASE("PXB becomes a switch tree, and an adapter reveals the switch under a bridged pair") {
  const Imported tree = from_smi("GPU0 X PIX PXB\nGPU1 PIX X PXB\nGPU2 PXB PXB X\n");
  CHECK(tree.path(0, 1) == PathClass::pix);
  CHECK(tree.path(0, 2) == PathClass::pxb);
  const Imported pair =
      from_smi("GPU0 X NV4 PHB PIX\nGPU1 NV4 X PHB PIX\nGPU2 PHB PHB X PHB", "a40");
  CHECK(pair.summary.switch_groups == std::vector<GpuList>{{0, 1}});
  CHECK(pair.summary.nvlinks == std::vector{4, 4, 0});
}

TEST_CASE("a damaged table is refused, not read in part") {
  const auto refusal = [](std::string_view text) {
    return error_of([&] { return from_smi(text); });
  };
  CHECK_CONTAINS(refusal("GPU0 GPU1 GPU2\nGPU0 X PIX SYS\nGPU1 PIX X SYS"),
                 "3 GPUs but only 2 rows");
  CHECK_CONTAINS(refusal("GPU0 X PIX\nGPU1 PIX"), "dump:2: the row of GPU1 has 1 cells, not 2");
  CHECK_CONTAINS(refusal("GPU0 X PIX\nGPU1 SYS X"), "contradicts");
  CHECK_CONTAINS(refusal("GPU0 X PIX SYS\nGPU2 SYS SYS X"), "the row of GPU1 is missing");
  CHECK_CONTAINS(refusal("GPU0 X FAST\nGPU1 FAST X"), "cannot read the cell 'fast'");
  CHECK_CONTAINS(refusal("GPU0 X OK\nGPU1 OK X"), "expected the rows of 'nvidia-smi topo -m'");
  CHECK_FALSE(detect_dump("# Rank 0 on GPU0\n8 2 float sum").has_value());
}

TEST_CASE("parallel NVSwitches add up") {
  const auto server = [](const std::string& links) {
    return from_xml(cpu(0, gpu(0, links) + gpu(1, links))).spec().nvlink;
  };
  CHECK(server(nvlink("a0", 5) + nvlink("a1", 5) + nvlink("a2", 4) + nvlink("a3", 4)) ==
        NvlinkSpec{NvlinkKind::nvswitch, 18});
  CHECK(server(nvlink("a0", 18)) == NvlinkSpec{NvlinkKind::nvswitch, 18});
}

TEST_CASE("an NVLink listed from both ends counts once, and one to itself not at all") {
  const std::string to_0 = nvlink("00", 6, "0x030200");
  const std::string to_1 = nvlink("01", 6, "0x030200");
  CHECK(from_xml(cpu(0, gpu(0, to_1) + gpu(1, to_0))).summary.nvlinks == std::vector{6, 6});
  const Imported looped = from_xml(cpu(0, gpu(0, to_0) + gpu(1, to_1)));
  CHECK(looped.summary.nvlinks == std::vector{0, 0});
  CHECK_CONTAINS(looped.warnings, "NVLink peers cannot be read");
}

TEST_CASE("GPUs behind one switch share its uplink") {
  const Imported machine = from_xml(cpu(
      0, bridge(gpu(0) + gpu(1) + gpu(2) + gpu(3)) + bridge(gpu(4) + gpu(5) + gpu(6) + gpu(7))));
  const Fabric& fabric = machine.summary.fabric;
  Engine engine(fabric.resources());
  for (int src = 0; src < 4; ++src) {
    engine.start_transfer(engine.add_path(fabric.route(src, src + 4).usage, {}), gigabytes(1), src);
  }
  CHECK(in_gb_s(gigabytes(1) / engine.next()->time) < 31.5 / 4);
}

TEST_CASE("bits are not taken for bytes") {
  const Imported machine = from_xml(
      cpu(0, gpu(0) + gpu(1) + "<nic><net speed='400000'/></nic><nic><net speed='1000'/></nic>"));
  CHECK(machine.spec().cluster.nic_bandwidth == gb_per_s(50));
  CHECK(machine.spec().cluster.nics == 1);
  CHECK(in_gb_s(machine.summary.pairs.front().route.bandwidth) < 31.5);
}

TEST_CASE("a dump's GPUs are numbered by dev, and its NUMA nodes are not sockets") {
  const Imported machine =
      from_xml(cpu(3, gpu(1, "", "link_speed='8 GT/s' link_width='8'") + gpu(2)) + cpu(2, gpu(0)));
  CHECK(machine.spec().gpu.id == "h100-sxm");
  CHECK(machine.spec().cpus.at(0).part.id == "epyc-genoa");
  CHECK(machine.summary.sockets == 1);
  CHECK(machine.path(0, 2) == PathClass::sys);
  CHECK(machine.spec().links.at(0) == CrossLinkSpec{"gpu1", "cpu0", {.generation = 3, .lanes = 8}});
}

TEST_CASE("a Broadcom chip's two levels are one switch, and other nesting stays") {
  const auto path = [](std::string_view outer, std::string_view inner) {
    const std::string chip =
        "vendor='0x1000' device='0xc030' subsystem_vendor='0x1000' subsystem_device=";
    const auto leaf = [&](int dev) { return bridge(gpu(dev), chip + std::string(inner)); };
    return from_xml(cpu(0, bridge(leaf(0) + leaf(1), chip + std::string(outer)))).path(0, 1);
  };
  CHECK(path("'0x0072'", "'0x1003'") == PathClass::pix);
  CHECK(path("'0x100b'", "'0x100b'") == PathClass::pxb);
}

TEST_CASE("a virtual machine's fictitious uplink is replaced, with a warning") {
  const Imported machine = from_xml(cpu(0, bridge(gpu(0), "link_speed='2.5 GT/s' link_width='1'")));
  CHECK(machine.spec().switches.at(0).uplink == LinkSpec());
  CHECK_CONTAINS(machine.warnings, "implausible switch uplink (Gen1 x1)");
}

TEST_CASE("an unknown GPU needs --gpu") {
  const std::string amd =
      cpu(0, "<pci class='0x120000' vendor='0x1002' device='0x1'><gpu dev='0'/></pci>");
  CHECK_CONTAINS(error_of([&] { return from_xml(amd); }), "(PCI id 1002:0001); add --gpu");
}

TEST_CASE("RCCL's dump gives AMD's GPUs and their xGMI links") {
  std::string gpus;
  for (const int dev : {0, 1}) {
    gpus += fmt::format(
        "<pci busid='0000:0{0}:00.0' class='0x120000' vendor='0x1002' device='0x74a1'><gpu "
        "dev='{0}'><xgmi target='0000:0{1}:00.0' count='1'/></gpu></pci>",
        dev, 1 - dev);
  }
  const Imported machine = from_xml(cpu(0, gpus));
  CHECK(machine.spec().gpu.id == "mi300x");
  CHECK(machine.spec().nvlink.edges == std::vector<NvlinkEdge>{{0, 1, 1}});
}

TEST_CASE("a second, different table in a paste is named") {
  const std::string first = "GPU0 GPU1\nGPU0 X PIX\nGPU1 PIX X\n";
  CHECK(from_smi(first + first + "GPU0 X OK\nGPU1 OK X\n").warnings == from_smi(first).warnings);
  const Imported both = from_smi(first + "GPU0 X SYS\nGPU1 SYS X\n");
  CHECK(both.path(0, 1) == PathClass::pix);
  CHECK_CONTAINS(both.warnings, "dump:4: a second table differs");
}

TEST_CASE("a skeleton's GPUs are known by class, and bare bus ids are refused") {
  const std::string skeleton =
      "<pci class='0x030200'/><pci class='0x020000'/><pci class='0x030200'/>";
  const Imported machine = from_xml(cpu(0, skeleton + skeleton), "a100-sxm-80gb");
  CHECK(machine.spec().gpu_count == 4);
  CHECK_CONTAINS(machine.warnings, "says nothing about NVLink");
  CHECK_CONTAINS(error_of([] { return from_xml(cpu(0, "<pci busid='0000:00:16.0'/>"), "l4"); }),
                 "no device here can be told to be a GPU");
}

TEST_CASE("damaged XML is refused with its line") {
  CHECK_CONTAINS(error_of([] { return from_xml("<cpu>\n<pci>"); }), "dump:4: not valid XML");
  CHECK_CONTAINS(error_of([] { return from_xml(cpu(0, gpu(0, nvlink("a0", -3)))); }),
                 "dump:4: count: expected a whole number");
  std::string deep = gpu(0);
  for (int level = 0; level < 100; ++level) {
    deep = bridge(deep);
  }
  CHECK_CONTAINS(error_of([&] { return from_xml(cpu(0, deep)); }), "nested 32 deep");
}

TEST_CASE("what a probe detects is taken as it is") {
  const DetectedGpu card{
      .slot = {.numa_node = 0}, .name = "Tesla V100-PCIE-16GB", .memory = gib(16)};
  DetectedMachine machine{.gpus = {card, card},
                          .cpu = {"AuthenticAMD", 25, 24, "AMD Ryzen Threadripper PRO 7975WX"},
                          .numa_nodes = {{0, 0}, {1, 0}},
                          .pcie_p2p = false};
  machine.gpus[1].slot.numa_node = 1;
  const FabricSpec spec = imported(machine).spec();
  CHECK(spec.gpu.id == "v100-pcie");
  CHECK(spec.gpu.memory == gib(16));
  CHECK(spec.cpus.size() == 1);
  CHECK(spec.cpus[0].part.id == "threadripper-7000");
  CHECK_FALSE(spec.pcie.p2p);
  machine.gpus[1].name = "NVIDIA L40S";
  CHECK_CONTAINS(error_of([&] { return imported(machine); }), "this machine mixes");
}

TEST_CASE("a <pcilink> becomes a declared link between switches") {
  const auto with_links = [](const std::string& first, const std::string& second) {
    const auto chip = [](int dev, const std::string& target) {
      const std::string link = target.empty() ? "" : "<pcilink target='" + target + "'/>";
      return cpu(dev, bridge(gpu(dev) + link, fmt::format("busid='0000:a{}:00.0' {}", dev, gen4)));
    };
    return from_xml(chip(0, first) + chip(1, second));
  };
  const Imported linked = with_links("0000:A1:00.0", "0000:a0:00.0");
  CHECK(linked.spec().links.size() == 1);
  CHECK(linked.path(0, 1) == PathClass::pxb);
  CHECK_CONTAINS(with_links("0000:a1:00.0", "").warnings, "none pointing back");
  const Imported astray = with_links("0000:ff:00.0", "");
  CHECK(astray.path(0, 1) == PathClass::sys);
  CHECK_CONTAINS(astray.warnings, "0000:ff:00.0");
}

}  // namespace fabricast::testing
