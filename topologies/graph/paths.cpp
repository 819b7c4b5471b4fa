#include "topologies/graph/paths.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <ranges>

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

constexpr ResourceId no_hop = -1;

/// The shortest ways from one node.
struct Search {
  /// By vertex.
  std::vector<int> distances;
  /// For each node, the last hop of one of its ways and the node that this hop leaves.
  std::vector<ResourceId> last_hops;
  std::vector<Vertex> predecessors;
};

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
  std::vector<Search> searches;
  std::vector<std::once_flag> searched;
  /// Whether any link with a given bandwidth lies outside the tree.
  bool may_have_parallel_ways = false;

  explicit State(const Wiring& wired)
      : wiring(wired),
        nvlink_exits(wired.nodes.size()),
        pcie_exits(wired.nodes.size()),
        graph(2 * wired.nodes.size()),
        searches(wired.nodes.size()),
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

  const Search& search_from(int start) {
    Search& search = searches[start];
    std::call_once(searched[start], [&] {
      search.predecessors.resize(boost::num_vertices(graph));
      search.distances.resize(boost::num_vertices(graph));
      boost::dijkstra_shortest_paths_no_color_map(graph, departure(start),
                                                  boost::predecessor_map(search.predecessors.data())
                                                      .distance_map(search.distances.data())
                                                      .weight_map(boost::get(&Edge::cost, graph)));
      for (Vertex node = 0; node < wiring.nodes.size(); ++node) {
        const bool reached = search.predecessors[node] != node;
        const Vertex previous = search.predecessors[node] %= wiring.nodes.size();
        search.last_hops.push_back(reached ? pcie_exits[previous].at(static_cast<int>(node))
                                           : no_hop);
      }
    });
    return search;
  }

  /// Devices with one link share their parent's search, which keeps large fabrics cheap.
  [[nodiscard]] int start_for(int src) const {
    const int parent = wiring.nodes[src].parent;
    return parent >= 0 && pcie_exits[src].size() == 1 ? parent : src;
  }

  /// The last hops of the equally short ways to `node`, by the node that each leaves. PCIe routes
  /// by address, so it has one way.
  [[nodiscard]] Exits entrances(const Search& search, int node) const {
    const auto is_given = [&](ResourceId hop) {
      return wiring.links[hop / 2].medium == Medium::given;
    };
    Exits found{{search.predecessors[node], search.last_hops[node]}};
    for (const auto& [neighbour, outward] : pcie_exits[node]) {
      if (search.distances[departure(neighbour)] == search.distances[node] - 1 &&
          is_given(outward) && is_given(search.last_hops[node])) {
        found.emplace(neighbour, pcie_exits[neighbour].at(node));
      }
    }
    return found;
  }
};

Paths::Paths(const Wiring& wiring) : state_(std::make_unique<State>(wiring)) {
  for (const Link& link : wiring.links) {
    state_->add_hop(link, link.a, link.b, link.forward);
    state_->add_hop(link, link.b, link.a, link.backward);
    state_->may_have_parallel_ways |=
        link.medium == Medium::given && wiring.nodes[link.a].parent != link.b;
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
  const int start = state_->start_for(src);
  const Search& search = state_->search_from(start);
  Hops hops;
  hops.reserve(usual_route_length);
  for (int node = dst; node != start; node = static_cast<int>(search.predecessors[node])) {
    if (search.last_hops[node] == no_hop) {
      return std::nullopt;
    }
    hops.push_back(search.last_hops[node]);
  }
  if (start != src) {
    hops.push_back(state_->pcie_exits[src].begin()->second);
  }
  std::reverse(hops.begin(), hops.end());
  return hops;
}

bool Paths::may_have_parallel_ways() const { return state_->may_have_parallel_ways; }

std::vector<Usage> Paths::spread(int src, int dst) const {
  const int start = state_->start_for(src);
  const Search& search = state_->search_from(start);
  // The nodes of the ways, each after all those that it leads to.
  std::vector<int> nodes{dst};
  std::map<int, Exits> entrances;
  for (std::size_t done = 0; nodes[done] != start; ++done) {
    for (const auto& [previous, hop] :
         entrances[nodes[done]] = state_->entrances(search, nodes[done])) {
      if (entrances.try_emplace(previous).second) {
        nodes.push_back(previous);
      }
    }
  }
  nodes.pop_back();

  std::map<int, Rate> inflow{{start, Rate(std::numeric_limits<double>::infinity())}};
  const auto width = [&](int previous, ResourceId hop) {
    return std::min(inflow.at(previous), state_->wiring.links[hop / 2].bandwidth);
  };
  for (const int node : std::views::reverse(nodes)) {
    for (const auto& [previous, hop] : entrances[node]) {
      inflow[node] += width(previous, hop);
    }
  }
  std::vector<Usage> shares;
  std::map<int, double> passing{{dst, 1}};
  for (const int node : nodes) {
    for (const auto& [previous, hop] : entrances[node]) {
      shares.push_back({hop, passing[node] * (width(previous, hop) / inflow[node])});
      passing[previous] += shares.back().weight;
    }
  }
  if (start != src) {
    shares.push_back({state_->pcie_exits[src].begin()->second});
  }
  std::reverse(shares.begin(), shares.end());
  return shares;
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
