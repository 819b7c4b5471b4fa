#include "topologies/graph/paths.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>

namespace fabricast {
namespace {

struct Edge {
  int cost = 1;
};
using Graph =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Edge>;
using Vertex = Graph::vertex_descriptor;
/// For each neighbour of a node, the hop that reaches it.
using Exits = std::map<int, ResourceId>;

/// Higher than any detour through switches, so that a cross-link beats a root complex.
constexpr int cpu_cost = 1000;

}  // namespace

struct Paths::State {
  const Wiring& wiring;
  std::vector<Exits> nvlink_exits;
  std::vector<Exits> pcie_exits;
  /// Each node has a vertex at which paths arrive. A GPU's paths leave from a second vertex, so
  /// that none passes through it.
  Graph graph;
  std::vector<std::vector<Vertex>> predecessors;
  std::vector<std::once_flag> searched;

  explicit State(const Wiring& wired)
      : wiring(wired),
        nvlink_exits(wired.nodes.size()),
        pcie_exits(wired.nodes.size()),
        graph(2 * wired.nodes.size()),
        predecessors(wired.nodes.size()),
        searched(wired.nodes.size()) {}

  [[nodiscard]] Vertex departure(int node) const {
    return wiring.nodes[node].kind == NodeKind::gpu ? node + wiring.nodes.size() : node;
  }

  void add_hop(const Link& link, int from, int to, ResourceId hop) {
    if (link.medium == Medium::nvlink) {
      nvlink_exits[from].emplace(to, hop);
    } else if (link.medium != Medium::network) {
      pcie_exits[from].emplace(to, hop);
      const int cost = wiring.nodes[to].kind == NodeKind::cpu ? cpu_cost : 1;
      boost::add_edge(departure(from), to, Edge{cost}, graph);
    }
  }

  const std::vector<Vertex>& shortest_paths_from(int node) {
    std::call_once(searched[node], [&] {
      predecessors[node].resize(boost::num_vertices(graph));
      boost::dijkstra_shortest_paths_no_color_map(graph, departure(node),
                                                  boost::predecessor_map(predecessors[node].data())
                                                      .weight_map(boost::get(&Edge::cost, graph)));
    });
    return predecessors[node];
  }
};

Paths::Paths(const Wiring& wiring) : state_(std::make_unique<State>(wiring)) {
  for (const Link& link : wiring.links) {
    state_->add_hop(link, link.a, link.b, link.forward);
    state_->add_hop(link, link.b, link.a, link.backward);
  }
}

Paths::~Paths() = default;

int Paths::head(ResourceId hop) const {
  const Link& link = state_->wiring.links[hop / 2];
  return hop == link.forward ? link.b : link.a;
}

std::optional<Hops> Paths::over_nvlink(int src, int dst) const {
  const Exits& exits = state_->nvlink_exits[src];
  if (const auto direct = exits.find(dst); direct != exits.end()) {
    return Hops{direct->second};
  }
  std::optional<Hops> best;
  Rate best_rate;
  for (const auto& [relay, first] : exits) {
    const auto second = state_->nvlink_exits[relay].find(dst);
    if (second == state_->nvlink_exits[relay].end()) {
      continue;
    }
    const std::vector<Link>& links = state_->wiring.links;
    const Rate rate = std::min(links[first / 2].bandwidth, links[second->second / 2].bandwidth);
    if (rate > best_rate) {
      best = Hops{first, second->second};
      best_rate = rate;
    }
  }
  return best;
}

std::optional<Hops> Paths::over_pcie(int src, int dst) const {
  // Devices with one link share their parent's search, which keeps large fabrics cheap.
  const Node& source = state_->wiring.nodes[src];
  const bool leaf = source.parent >= 0 && state_->pcie_exits[src].size() == 1;
  const int start = leaf ? source.parent : src;
  const std::vector<Vertex>& before = state_->shortest_paths_from(start);
  Hops hops;
  hops.reserve(usual_route_length);
  for (int node = dst; node != start;) {
    if (before[node] == static_cast<Vertex>(node)) {
      return std::nullopt;
    }
    const auto previous = static_cast<int>(before[node] % state_->wiring.nodes.size());
    hops.push_back(state_->pcie_exits[previous].at(node));
    node = previous;
  }
  if (leaf) {
    hops.push_back(state_->pcie_exits[src].at(start));
  }
  std::reverse(hops.begin(), hops.end());
  return hops;
}

std::optional<Hops> Paths::through_root(int src, int dst) const {
  const Wiring& wiring = state_->wiring;
  const int from = wiring.nodes[src].cpu;
  const int to = wiring.nodes[dst].cpu;
  if (from < 0 || to < 0 || (from != to && !state_->pcie_exits[from].contains(to))) {
    return std::nullopt;
  }
  Hops hops;
  for (int node = src; node != from; node = wiring.nodes[node].parent) {
    hops.push_back(wiring.links[wiring.uplinks[node]].forward);
  }
  if (from != to) {
    hops.push_back(state_->pcie_exits[from].at(to));
  }
  const auto turn = std::ssize(hops);
  for (int node = dst; node != to; node = wiring.nodes[node].parent) {
    hops.push_back(wiring.links[wiring.uplinks[node]].backward);
  }
  std::reverse(hops.begin() + turn, hops.end());
  return hops;
}

}  // namespace fabricast
