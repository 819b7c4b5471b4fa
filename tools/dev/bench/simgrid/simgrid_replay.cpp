// simgrid-replay SCHEDULE.csv RANKS RANKS_PER_LEAF [--cfg=...]
// What `fabricast replay --summary --format csv` does on a leaf_fabric, done by SimGrid at its
// fastest: no actors, only the routes in use, and each communication made when its turn comes
// (making them all beforehand takes quadratic time). The file's reader is the same on both sides.
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include <fmt/core.h>
#include <simgrid/s4u.hpp>

#include "base/files.hpp"
#include "base/units.hpp"
#include "collectives/replay/copy_schedule.hpp"
#include "tools/dev/bench/workloads.hpp"

namespace fabricast::bench {
namespace {

namespace s4u = simgrid::s4u;

struct Duplex {
  s4u::LinkInRoute up;
  s4u::LinkInRoute down;
};

Duplex add_duplex(s4u::NetZone& zone, const std::string& name) {
  const auto add = [&](const char* direction) {
    return s4u::LinkInRoute(zone.create_link(name + direction, link_rate.si())->seal());
  };
  return {add("-up"), add("-down")};
}

std::vector<s4u::Host*> build_network(const CopySchedule& schedule, int ranks, int per_leaf) {
  s4u::NetZone& zone = *s4u::create_full_zone("fabric");
  std::vector<s4u::Host*> hosts;
  std::vector<Duplex> ports;
  std::vector<Duplex> uplinks;
  for (int rank = 0; rank < ranks; ++rank) {
    const std::string name = std::to_string(rank);
    hosts.push_back(zone.create_host(name, 1)->seal());
    ports.push_back(add_duplex(zone, "port" + name));
    if (rank % per_leaf == 0) {
      uplinks.push_back(add_duplex(zone, "uplink" + name));
    }
  }
  for (const auto& [src, dst] : schedule.pairs) {
    std::vector links{ports[src].up, ports[dst].down};
    if (src / per_leaf != dst / per_leaf) {
      links.insert(links.begin() + 1, {uplinks[src / per_leaf].up, uplinks[dst / per_leaf].down});
    }
    zone.add_route(hosts[src]->get_netpoint(), hosts[dst]->get_netpoint(), nullptr, nullptr, links,
                   /*symmetrical=*/false);
  }
  zone.seal();
  return hosts;
}

[[noreturn]] void replay(const s4u::Engine& engine, const std::string& file, int ranks,
                         int per_leaf) {
  const CopySchedule schedule = parse_copy_schedule(read_text_file(file), file, ranks);
  const auto hosts = build_network(schedule, ranks, per_leaf);
  std::unordered_map<const s4u::Activity*, int> in_flight;
  std::vector<s4u::CommPtr> kept;
  const auto start = [&](int task) {
    const auto& copy = schedule.graph.tasks()[task];
    const auto [src, dst] = schedule.pairs[copy.path];
    kept.push_back(s4u::Comm::sendto_async(hosts[src], hosts[dst],
                                           static_cast<std::uint64_t>(in_bytes(copy.size))));
    in_flight[kept.back().get()] = task;
  };
  Countdown countdown = schedule.graph.countdown();
  s4u::Activity::on_completion_cb([&](const s4u::Activity& done) {
    if (const auto entry = in_flight.extract(&done)) {
      countdown.finish(entry.mapped(), start);
    }
  });
  countdown.begin(start);
  engine.run();
  fmt::print("time_us\n{}\n", in_us(seconds(s4u::Engine::get_clock())));
  std::fflush(stdout);
  // SimGrid is not charged for taking itself apart.
  std::_Exit(0);
}

}  // namespace
}  // namespace fabricast::bench

int main(int argc, char** argv) {
  using namespace fabricast;
  try {
    const simgrid::s4u::Engine engine(&argc, argv);
    if (argc != 4) {
      throw InputError("usage: simgrid-replay SCHEDULE.csv RANKS RANKS_PER_LEAF [--cfg=...]");
    }
    bench::replay(engine, argv[1], parse_count(argv[2], "RANKS", 2, most_gpus),
                  parse_count(argv[3], "RANKS_PER_LEAF", 1, most_gpus));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
