#include <map>

#include "collectives/choice/ring_search.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"

namespace fabricast::testing {
namespace {

/// The all-reduce of a library at each of these sizes in MiB.
std::string algorithms_of(const Fabric& fabric, const CollectiveSettings& settings, int gpus,
                          const std::vector<double>& sizes) {
  const Communicator communicator(fabric, {first_gpus(gpus)}, settings);
  std::string names;
  for (const double size : sizes) {
    names += (names.empty() ? "" : " ") +
             algorithm_names(communicator.run(Operation::all_reduce, mib(size)).algorithm);
  }
  return names;
}

CollectiveSettings engine(Library library, Version version) {
  return {.library = library, .launch = Launch::graph, .engine_version = version};
}

}  // namespace

TEST_CASE("vLLM's kernels follow its version, the GPU and the size") {
  const Fabric hopper = preset("hgx-h100");
  const std::vector<double> sizes{0.375, 4, 64, 128};
  CHECK(algorithms_of(hopper, engine(Library::vllm, {0, 10}), 8, sizes) ==
        "two-shot two-shot nvls nvls");
  CollectiveSettings recent = engine(Library::vllm, {0, 23});
  CHECK(algorithms_of(hopper, recent, 8, sizes) == "one-shot multimem multimem nvls");
  CHECK(algorithms_of(hopper, recent, 2, {32, 64, 128}) == "one-shot two-shot ring");
  CHECK(algorithms_of(preset("hgx-b200"), recent, 4, {4, 32, 64}) == "one-shot two-shot ring");
  CHECK(algorithms_of(preset("hgx-a100"), recent, 8, {0.125, 4, 64}) == "one-shot two-shot ring");
  recent.in_pipeline = true;
  CHECK(algorithms_of(hopper, recent, 8, {0.375}) == "multimem");
  recent.engine_version = {0, 29};
  CHECK(algorithms_of(hopper, recent, 8, {0.375}) == "one-shot");
}

TEST_CASE("on PCIe, vLLM has a kernel for more than two GPUs only if it is switched on") {
  const Fabric fabric = preset("single-hop-320");
  CollectiveSettings settings = engine(Library::vllm, {0, 33});
  CHECK(algorithms_of(fabric, settings, 8, {0.004}) == "ring");
  settings.pcie_all_reduce = true;
  CHECK(algorithms_of(fabric, settings, 8, {0.004, 64}) == "one-shot ring");
}

TEST_CASE("SGLang's second kernel takes any count of GPUs, and FlashInfer its expert models") {
  const Fabric hopper = preset("hgx-h100");
  CollectiveSettings recent = engine(Library::sglang, {0, 5, 18});
  CHECK(algorithms_of(hopper, recent, 8, {0.125, 0.25, 16, 32}) ==
        "one-shot two-shot multimem nvls");
  CHECK(algorithms_of(hopper, recent, 3, {0.25, 16}) == "one-shot two-shot");
  CHECK(algorithms_of(hopper, engine(Library::sglang, {0, 5, 1}), 3, {16}) == "ring");
  recent.moe_token = kib(14);
  CHECK(algorithms_of(hopper, recent, 8, {0.5, 28, 32}) == "one-shot two-shot nvls");
  CHECK(algorithms_of(preset("mi300x-8"), recent, 8, {0.0625, 0.125, 32, 64}) ==
        "one-shot two-shot two-shot ring");
}

TEST_CASE("TensorRT-LLM's tuner is never slower than its fixed limits") {
  const Fabric fabric = preset("hgx-b200");
  const Communicator fixed(fabric, {first_gpus(8)}, engine(Library::trtllm, {1, 0}));
  const Communicator tuned(fabric, {first_gpus(8)}, engine(Library::trtllm, {1, 2}));
  int faster = 0;
  for (int doublings = 0; doublings < 14; ++doublings) {
    const Bytes size = kib(4) * (1 << doublings);
    const double ratio =
        tuned.run(Operation::all_reduce, size).time / fixed.run(Operation::all_reduce, size).time;
    CHECK(ratio <= 1.002);
    faster += ratio < 0.99 ? 1 : 0;
  }
  CHECK(faster > 0);
}

TEST_CASE("symmetric memory speeds up small collectives on NVLink, and says where it cannot") {
  const Fabric symmetric = preset("hgx-h100", {"collectives.symmetric_memory=true"});
  CHECK(algorithms_of(symmetric, symmetric.spec().collectives, 8, {0.004, 4}) ==
        "one-shot multimem");
  for (const Operation operation : {Operation::all_reduce, Operation::all_gather}) {
    CHECK(run(symmetric, operation, kib(256)).time <
          run(preset("hgx-h100"), operation, kib(256)).time);
  }
  const Fabric pcie = preset("dual-switch-144", {"collectives.symmetric_memory=true"});
  CHECK_CONTAINS(run(pcie, Operation::all_reduce, kib(4)).warnings.messages().at(0), "no effect");
}

TEST_CASE("RCCL's rings load every link of a mesh equally") {
  const Fabric fabric = preset("mi300x-8");
  for (int gpus = 2; gpus <= 8; ++gpus) {
    const Communicator communicator = communicator_of(fabric, first_gpus(gpus));
    std::map<std::pair<int, int>, int> loads;
    for (const Ring& ring : communicator.rings().deal(communicator.rings().channels)) {
      for (int position = 0; position < gpus; ++position) {
        loads[{ring.order[position], ring.order[(position + 1) % gpus]}] += ring.channels;
      }
    }
    CHECK(std::ssize(loads) == gpus * (gpus - 1));
    CHECK(std::ranges::all_of(loads,
                              [&](auto load) { return load.second == loads.begin()->second; }));
  }
  CHECK(communicator_of(fabric).rings().channels == 56);
  CHECK(communicator_of(fabric, first_gpus(4)).rings().channels == 24);
  CHECK(communicator_of(preset("mi355x-8")).rings().channels == 112);
}

TEST_CASE("two GPUs of a mesh have one link, not seven") {
  const Fabric fabric = preset("mi300x-8");
  const double link = in_gb_s(fabric.peer_route(0, 1).bandwidth);
  const double pair = bus_bandwidth(fabric, Operation::all_reduce, {0, 1});
  CHECK(pair < link);
  CHECK(bus_bandwidth(fabric, Operation::all_reduce) == within(0.15, 7 * pair));
}

TEST_CASE("RCCL leaves its rings for small messages as its version does") {
  const Fabric fabric = preset("mi300x-8");
  const std::vector<double> sizes{0.25, 8, 32};
  CHECK(algorithms_of(fabric, {.version = Version{2, 21}}, 8, sizes) == "direct direct ring");
  CHECK(algorithms_of(fabric, {.version = Version{2, 29}}, 8, sizes) == "ring ring ring");
  CHECK(algorithms_of(fabric, {.version = Version{2, 30}}, 8, sizes) == "one-shot two-shot ring");
  CHECK(run(fabric, Operation::all_reduce, bytes(380e3)).protocol == Protocol::ll);
  CHECK(run(fabric, Operation::all_reduce, bytes(400e3)).protocol == Protocol::simple);
}

TEST_CASE("across servers, RCCL's rings keep every NIC busy") {
  const Fabric two = preset("mi300x-8", {"cluster.nodes=2", "collectives.algorithm=ring"});
  CHECK(bus_bandwidth(two, Operation::all_reduce) > 5 * in_gb_s(two.spec().cluster.nic_bandwidth));
}

}  // namespace fabricast::testing
