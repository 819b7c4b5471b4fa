#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fabricast {

/// A hash that stands for a description. Unequal ones collide once in 2^64.
using Mark = std::uint64_t;

/// The order of the two matters. The mixing is that of SplitMix64.
constexpr Mark combine(Mark first, Mark second) {
  Mark mixed = (first ^ (first >> 29U)) * 0x9e3779b97f4a7c15U + second + 1;
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31U);
}

struct MarkedEdge {
  int from = 0;
  int to = 0;
  Mark mark = 0;
};

/// For each node of a graph, the first that nothing tells apart from it: equal nodes have the same
/// mark, and equally many edges of each mark to and from each set of equal nodes. Where differences
/// spread too slowly to be worth following, as along a long chain, every node stands alone.
std::vector<int> first_equal_nodes(std::vector<Mark> nodes, std::span<const MarkedEdge> edges);

}  // namespace fabricast
