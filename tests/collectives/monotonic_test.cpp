#include "collectives/timing/timing.hpp"
#include "tests/collectives/set_ups.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"

namespace fabricast::testing {
namespace {

std::vector<LinkSpec*> links_of(FabricSpec& spec) {
  std::vector<LinkSpec*> links;
  links.reserve(spec.cpus.size() + 2 * spec.switches.size() + spec.links.size());
  for (CpuSpec& cpu : spec.cpus) {
    links.push_back(&cpu.port);
  }
  for (SwitchSpec& chip : spec.switches) {
    links.insert(links.end(), {&chip.port, &chip.uplink});
  }
  for (CrossLinkSpec& cross : spec.links) {
    links.push_back(&cross.link);
  }
  return links;
}

/// Two fabrics that differ in one kind of link, the better one second.
std::pair<FabricSpec, FabricSpec> worse_and_better(const FabricSpec& spec, std::mt19937& random) {
  FabricSpec worse = spec;
  FabricSpec better = spec;
  const std::size_t link = random() % links_of(worse).size();
  switch (random() % (spec.cluster.nodes > 1 ? 5 : 3)) {
    case 0:
      links_of(better)[link]->count *= 2;
      break;
    case 1:
      links_of(worse)[link]->latency = microseconds(5);
      links_of(better)[link]->latency = microseconds(0.2);
      break;
    case 2:
      better.gpu.nvlink_bandwidth *= 1.5;
      for (CpuSpec& cpu : better.cpus) {
        cpu.part.socket_bandwidth *= 1.5;
      }
      break;
    case 3:
      worse.cluster.latency = microseconds(200);
      break;
    default:
      better.cluster.nic_bandwidth *= 2;
  }
  return {worse, better};
}

}  // namespace

// A step that ends sooner can start its next flow against a more urgent one, as in any greedy
// schedule. That costs a few percent at most, and seldom anything.
TEST_CASE("under the same choice, a faster or lower-latency link is never slower") {
  std::mt19937 random(5);
  RandomFabrics fabrics(5);
  int compared = 0;
  int slower = 0;
  for (int trial = 0; trial < 300; ++trial) {
    FabricSpec spec = fabrics.next(12);
    if (trial % 2 == 0 && spec.gpu_count <= 6) {
      spec.cluster = {.nodes = 2, .nics = spec.gpu_count};
    }
    // Faster NICs would otherwise take traffic inside a server, which is another transport.
    spec.collectives.nics_in_server = false;
    const auto [worse, better] = worse_and_better(spec, random);
    const Communicator planned = communicator_of(Fabric(worse));
    const Group& slow = planned.group();
    const Group fast(Fabric(better), slow.gpus(), spec.collectives);
    for (int index = 0; index < std::ssize(operation_names.names) && slow.ranks() > 1; ++index) {
      const auto operation = static_cast<Operation>(index);
      const Bytes size = kib(4) * (1 << (random() % 18));
      const Method method = choose(slow, planned.rings(), operation, size).methods.front();
      const auto time_on = [&](const Group& group) {
        return time_calls(
                   {{&group, make_pipeline(group, planned.rings(), operation, size, method)}})
            .time;
      };
      const double ratio = time_on(fast) / time_on(slow);
      INFO("trial ", trial, ": ", operation_names(operation), " of ", to_text(size));
      CHECK(ratio < 1.05);
      ++compared;
      slower += ratio > 1.002 ? 1 : 0;
    }
  }
  CHECK(slower <= compared / 200);
}

TEST_CASE("a long delay on one pair does not hide the slow pace of another") {
  const auto time_at = [](const std::string& latency, Rounds rounds) {
    const Communicator communicator = communicator_of(
        preset("nvlink-pairs", {"cluster.nodes=2", "cluster.latency=" + latency,
                                "collectives.nics_in_server=false", "collectives.pxn=false"}));
    const Pipeline pipeline = make_pipeline(communicator.group(), communicator.rings(),
                                            Operation::send_recv, mib(256), {Algorithm::direct});
    return in_us(time_calls({{&communicator.group(), pipeline}}, rounds).time);
  };
  for (const char* latency : {"2us", "20us"}) {
    CHECK(time_at(latency, Rounds::extrapolate) ==
          within(0.01, time_at(latency, Rounds::simulate_all)));
  }
  CHECK(time_at("2us", Rounds::extrapolate) <= 1.001 * time_at("20us", Rounds::extrapolate));
}

}  // namespace fabricast::testing
