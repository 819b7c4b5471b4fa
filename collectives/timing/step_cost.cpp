#include "collectives/timing/step_cost.hpp"

namespace fabricast {
namespace {

bool same_bytes(const Message& a, const Message& b) {
  return a.bytes.begin == b.bytes.begin && a.bytes.end == b.bytes.end;
}

/// Adds up what the legs on one side of a step use.
struct Demand {
  std::vector<Usage> usage;
  /// One channel's time for each byte of the flow.
  double seconds_per_byte = 0;
  int network_peers = 0;

  /// One pass of the threads can sum or copy the `same_bytes` for several peers.
  void add(const Leg& leg, double share, bool same_bytes = false) {
    network_peers += leg.crosses_network ? 1 : 0;
    if (share == 0) {
      return;
    }
    for (const Usage& use : leg.usage) {
      usage.push_back({use.resource, use.weight * share});
    }
    const double time = leg.channel_rate ? share / leg.channel_rate->si() : 0;
    seconds_per_byte = same_bytes ? std::max(seconds_per_byte, time) : seconds_per_byte + time;
  }
};

}  // namespace

StepCost cost_of(const Program& program, const Worker& worker, const Step& step,
                 std::set<RootCrossing>& crossings) {
  const Costs& costs = *program.costs;
  const std::vector<Worker>& workers = program.schedule->workers();
  const Bytes size = size_of(step);
  StepCost cost;
  Demand in;
  Demand out;
  for (const Message& message : step.receives) {
    const float share = share_of(message, size);
    const Leg leg = costs.receiving(workers[message.peer].rank, worker.rank, message.carrier);
    cost.waits_for_host = cost.waits_for_host || leg.waits_for_host;
    // Reads from afar each wait for their own round trips.
    in.add(leg, share, leg.usage.empty() && same_bytes(message, step.receives.front()));
    if (message.carrier == Carrier::switch_reduced && &message == &step.receives.front()) {
      in.add(costs.at_switch_port(worker.rank, message.carrier), share);
    }
  }
  for (const Message& message : step.sends) {
    const float share = share_of(message, size);
    const Worker& peer = workers[message.peer];
    const Leg leg = costs.sending(worker.rank, peer.rank, message.carrier, {worker.nic, peer.nic});
    out.add(leg, share, same_bytes(message, step.sends.front()));
    if (leg.root_crossing && share > 0) {
      crossings.insert(*leg.root_crossing);
    }
    if (message.carrier == Carrier::multicast && &message == &step.sends.front()) {
      out.add(costs.at_switch_port(worker.rank, message.carrier), share);
    }
    cost.latencies.push_back(leg.latency);
  }
  cost.usage = std::move(out.usage);
  cost.usage.insert(cost.usage.end(), in.usage.begin(), in.usage.end());
  cost.seconds_per_byte = std::max(in.seconds_per_byte, out.seconds_per_byte);
  cost.proxy_queue = costs.proxy_queue(out.network_peers);
  return cost;
}

}  // namespace fabricast
