#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"
#include "topologies/analysis/bisection.hpp"
#include "topologies/analysis/packing.hpp"
#include "topologies/graph/wiring.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast::testing {
namespace {

Fabric preset(const std::string& name, const std::vector<std::string>& overrides = {}) {
  return Fabric(load_fabric_spec({.fabric = name, .overrides = overrides}));
}

/// The links and memories that a copy crosses.
std::string way(const Fabric& fabric, int src, int dst) {
  std::vector<std::string> names;
  for (const Usage& use : fabric.route(src, dst).usage) {
    names.push_back(fabric.resources()[use.resource].name);
  }
  return join(names, " ");
}

double copy_rate(const Fabric& fabric, int src, int dst) {
  return in_gb_s(fabric.route(src, dst).bandwidth);
}

double bisection(const Fabric& fabric) { return in_gb_s(bisection_of(fabric)->bandwidth); }

/// Leaves of `each` GPUs, dealt out in turn, with 10 GB/s ports and 15 GB/s uplinks.
Fabric dealt_leaves(int leaves, int each) {
  std::string text = "[[switch]]\nname = 'core'\n";
  for (int leaf = 0; leaf < leaves; ++leaf) {
    GpuList gpus;
    for (int gpu = leaf; gpu < leaves * each; gpu += leaves) {
      gpus.push_back(gpu);
    }
    text += fmt::format(
        "[[switch]]\nname = 'leaf{}'\nparent = 'core'\ngpus = '{}'\n"
        "port.bandwidth = '10 GB/s'\nuplink.bandwidth = '15 GB/s'\n",
        leaf, to_text(gpus));
  }
  return Fabric(parse_fabric_spec(text, "leaves.toml"));
}

}  // namespace

TEST_CASE("PCIe climbs to the common ancestor, and its class says how far that is") {
  const Fabric dual = preset("dual-switch-144");
  CHECK(way(dual, 0, 1) == "gpu0->sw0 sw0->gpu1");
  CHECK(dual.path_class(0, 1) == PathClass::pix);
  CHECK(way(dual, 0, 4) == "gpu0->sw0 sw0->cpu0 cpu0->cpu1 cpu1->sw1 sw1->gpu4");
  CHECK(dual.path_class(0, 4) == PathClass::sys);
  CHECK(dual.route(0, 4).latency > dual.route(0, 1).latency);
  CHECK(preset("dual-switch-144", {"switch.sw1.parent=cpu0"}).path_class(0, 4) == PathClass::phb);
  CHECK(preset("dual-switch-144", {"switch.sw1.parent=sw0"}).path_class(0, 4) == PathClass::pxb);
  const Fabric split = preset("direct-attach-2s", {"cpu.numa_nodes=2"});
  CHECK(split.path_class(0, 1) == PathClass::phb);
  CHECK(split.path_class(1, 2) == PathClass::sys);
}

TEST_CASE("a link runs at its slower end's generation, below the signalling rate") {
  const double gen5 = copy_rate(preset("single-hop-320"), 0, 1);
  CHECK(gen5 < 63);
  CHECK(copy_rate(preset("single-hop-320", {"pcie.generation=4"}), 0, 1) == within(1e-9, gen5 / 2));
  CHECK(copy_rate(preset("single-hop-320", {"switch.port.lanes=4"}), 0, 1) ==
        within(1e-9, gen5 / 4));
  CHECK(in_gb_s(pcie_payload_rate(4, 16)) == within(0.01, 28.8));
}

TEST_CASE("ACS and host staging send neighbours' traffic up the uplink") {
  const Fabric acs = preset("dual-switch-144", {"pcie.acs=true"});
  CHECK(way(acs, 0, 1) == "gpu0->sw0 sw0->cpu0 cpu0->sw0 sw0->gpu1");
  CHECK(acs.route(0, 1).transport == Transport::p2p);
  const Fabric staged = preset("dual-switch-144", {"pcie.p2p=false"});
  CHECK(way(staged, 0, 1) == "gpu0->sw0 sw0->cpu0 cpu0 memory cpu0 memory cpu0->sw0 sw0->gpu1");
  CHECK(staged.route(0, 1).transport == Transport::host);
  CHECK(copy_rate(staged, 0, 1) < copy_rate(preset("dual-switch-144"), 0, 1));
}

TEST_CASE("a cross-link bypasses the CPUs, and a link between sockets replaces theirs") {
  const Fabric crossed = preset("dual-switch-144", {"link=[{between=['sw0', 'sw1']}]"});
  CHECK(way(crossed, 0, 4) == "gpu0->sw0 sw0->sw1 sw1->gpu4");
  CHECK(crossed.path_class(0, 4) == PathClass::pxb);
  const Fabric slow =
      preset("dual-switch-144", {"link=[{between=['cpu1', 'cpu0'], bandwidth='5 GB/s'}]"});
  CHECK(copy_rate(slow, 0, 4) == within(1e-9, 5));
}

TEST_CASE("NVLink is used where it exists, whatever PCIe allows") {
  const Fabric cube = preset("dgx1-v100", {"pcie.p2p=false"});
  CHECK(way(cube, 0, 3) == "gpu0->gpu3");
  CHECK(copy_rate(cube, 0, 3) == within(1e-9, 2 * copy_rate(cube, 0, 1)));
  CHECK(cube.path_class(0, 7) == PathClass::nvb);
  CHECK(way(cube, 0, 7) == "gpu0->gpu4 gpu4->gpu7");
  CHECK(way(preset("nvlink-pairs"), 1, 2) == "gpu1->sw0 sw0->gpu2");
}

TEST_CASE("servers meet through their adapters, unless they share NVSwitch") {
  const Fabric cluster = preset("hgx-h100", {"cluster.nodes=2", "cluster.nic_bandwidth=100 Gb/s"});
  CHECK(way(cluster, 1, 10) ==
        "node0/gpu1->sw1 node0/sw1->nic1 node0/nic1->network node1/network->nic2 node1/nic2->sw2 "
        "node1/sw2->gpu10");
  CHECK(copy_rate(cluster, 1, 10) <= 12.5);
  CHECK(preset("hgx-h100", {"cluster.nodes=2", "cluster.gpudirect=false"}).route(0, 8).through_cpu);
  const Fabric racks = preset("gb200-nvl72", {"cluster.nodes=36"});
  CHECK(way(racks, 0, 71) == "node0/gpu0->nvswitch node17/nvswitch->gpu71");
  CHECK(racks.path_class(71, 72) == PathClass::net);
}

TEST_CASE("parallel switches add up") {
  std::string planes;
  for (int plane = 0; plane < 4; ++plane) {
    planes += fmt::format("[[switch]]\nname = 's{}'\n", plane);
    for (int gpu = 0; gpu < 3; ++gpu) {
      planes +=
          fmt::format("[[link]]\nbetween = ['gpu{}', 's{}']\nbandwidth = '25 GB/s'\ncount = {}\n",
                      gpu, plane, plane < 2 ? 5 : 4);
    }
  }
  CHECK(copy_rate(Fabric(parse_fabric_spec(planes, "planes.toml")), 0, 2) == within(1e-9, 18 * 25));

  // Each spine carries what the narrower of its two links allows.
  std::string spines;
  for (int leaf = 0; leaf < 2; ++leaf) {
    spines += fmt::format(
        "[[switch]]\nname = 'leaf{0}'\ngpus = [{0}]\nport.bandwidth = '99 GB/s'\n"
        "[[switch]]\nname = 'spine{0}'\n",
        leaf);
    for (int spine = 0; spine < 2; ++spine) {
      spines += fmt::format("[[link]]\nbetween = ['leaf{}', 'spine{}']\nbandwidth = '{} GB/s'\n",
                            leaf, spine, leaf == spine ? 10 + 10 * leaf : 30);
    }
  }
  CHECK(copy_rate(Fabric(parse_fabric_spec(spines, "spines.toml")), 0, 1) == within(1e-9, 10 + 20));
}

TEST_CASE("GPUs with no route are refused") {
  const std::string islands = "switch = [{ name = 'a', gpus = 0 }, { name = 'b', gpus = 1 }]";
  CHECK_CONTAINS(error_of([&] { return Fabric(parse_fabric_spec(islands, "f.toml")); }),
                 "gpu0 has no route to gpu1");
}

TEST_CASE("in random fabrics each route runs from its source to its destination") {
  RandomFabrics fabrics(2);
  for (int round = 0; round < 60; ++round) {
    const Fabric fabric(fabrics.next(8));
    for (int src = 0; src < fabric.gpu_count(); ++src) {
      for (int dst = 0; dst < src; ++dst) {
        const std::string names = way(fabric, src, dst);
        INFO(round, ": ", names);
        CHECK(names.find(fmt::format("gpu{}->", src)) < names.find(' '));
        CHECK(names.ends_with(fmt::format("->gpu{}", dst)));
        CHECK(fabric.path_class(src, dst) == fabric.path_class(dst, src));
        CHECK(copy_rate(fabric, src, dst) > 0);
      }
    }
  }
}

TEST_CASE("the largest total rate leaves out a flow that blocks two others") {
  const std::vector<Resource> resources{{"a", gb_per_s(1)}, {"b", gb_per_s(1)}};
  const std::vector<Usage> both{{0}, {1}};
  const std::vector<Usage> first{{0}};
  const std::vector<Usage> second_twice{{1}, {1}};
  const std::vector<FlowUsage> flows{both, first, second_twice};
  CHECK(in_gb_s(largest_total_rate(flows, resources, gb_per_s(9))) == within(1e-9, 1.5));
  CHECK(in_gb_s(greedy_total_rate(flows, resources)) == within(1e-9, 1));
}

TEST_CASE("the bisection is what the routes in use carry across the narrowest half") {
  const Fabric dual = preset("dual-switch-144");
  CHECK(bisection(dual) == within(1e-9, copy_rate(dual, 0, 4)));
  const Fabric single = preset("single-hop-320");
  CHECK(bisection(single) == within(1e-9, 4 * copy_rate(single, 0, 4)));
  const Fabric staged = preset("single-hop-320", {"pcie.p2p=false"});
  CHECK(bisection(staged) == within(1e-9, copy_rate(staged, 0, 4)));
  const Fabric cube = preset("dgx1-v100");
  CHECK(bisection(cube) == within(1e-9, 6 * copy_rate(cube, 0, 1)));
  const Fabric rack = preset("gb200-nvl72");
  CHECK(bisection(rack) == within(1e-9, 36 * copy_rate(rack, 0, 71)));
  CHECK_FALSE(bisection_of(dealt_leaves(1, 1)).has_value());
}

TEST_CASE("the bisection follows the wiring, not the numbering, at every size") {
  for (const int leaves : {2, 8, 64}) {
    const auto cut = bisection_of(dealt_leaves(leaves, 4));
    CHECK(in_gb_s(cut->bandwidth) == within(1e-9, 7.5 * leaves));
    CHECK(cut->exact == (leaves == 2));
  }
}

}  // namespace fabricast::testing
