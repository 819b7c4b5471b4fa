#include "sim/equal_nodes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fabricast {
namespace {

constexpr int most_passes = 128;

std::vector<int> first_with_same_mark(const std::vector<Mark>& nodes) {
  std::vector<int> table(std::bit_ceil(2 * nodes.size() + 1), -1);
  std::vector<int> firsts(nodes.size());
  for (int node = 0; node < std::ssize(nodes); ++node) {
    std::size_t slot = combine(nodes[node], 0) & (table.size() - 1);
    while (table[slot] >= 0 && nodes[table[slot]] != nodes[node]) {
      slot = (slot + 1) & (table.size() - 1);
    }
    table[slot] = table[slot] < 0 ? node : table[slot];
    firsts[node] = table[slot];
  }
  return firsts;
}

}  // namespace

// Colour refinement: each pass adds to a node's mark what its neighbours look like.
std::vector<int> first_equal_nodes(std::vector<Mark> nodes, std::span<const MarkedEdge> edges) {
  std::vector<int> firsts = first_with_same_mark(nodes);
  std::vector<Mark> around(nodes.size());
  for (int pass = 0; pass < most_passes; ++pass) {
    std::ranges::fill(around, 0);
    for (const auto& [from, to, mark] : edges) {
      around[from] += combine(mark, nodes[to]);
      around[to] += combine(~mark, nodes[from]);
    }
    std::ranges::transform(nodes, around, nodes.begin(), combine);
    std::vector<int> finer = first_with_same_mark(nodes);
    if (finer == firsts) {
      return firsts;
    }
    firsts = std::move(finer);
  }
  std::iota(firsts.begin(), firsts.end(), 0);
  return firsts;
}

}  // namespace fabricast
