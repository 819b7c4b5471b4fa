#pragma once

#include <memory>
#include <vector>

#include "collectives/operation.hpp"
#include "collectives/schedule/schedule.hpp"

// The algorithms, each in a file of its own.
namespace fabricast {

struct Job {
  Operation operation = Operation::all_reduce;
  int ranks = 0;
  /// A rank's whole buffer. Rank r's shard is share r of it.
  Range buffer;
  /// The data moves in this many pipelined rounds; see Range::piece.
  double rounds = 1;
  /// A ring forwards each round's chunk in this many slices.
  double slices = 1;
  /// For algorithms that take no rings or trees.
  int channels = 1;
};

/// Channels that visit the ranks in the same order.
struct Ring {
  std::vector<int> order;
  int channels = 1;
  /// By rank, as in Worker::nic. Empty if none is planned.
  std::vector<int> nics;
};

/// Channels that share a tree. The root's parent is -1.
struct Tree {
  std::vector<int> parents;
  int channels = 1;
  /// As in Ring.
  std::vector<int> nics;
};

/// All-reduce, all-gather or reduce-scatter.
std::unique_ptr<Schedule> ring_schedule(const Job& job, std::vector<Ring> rings);

/// All-reduce, or from and to the root, broadcast and reduce.
std::unique_ptr<Schedule> tree_schedule(const Job& job, const std::vector<Tree>& trees);
/// A ring cut open at rank 0, so that `operation`'s data flows the ring's way.
Tree chain_along(const Ring& ring, Operation operation);
/// A chain through each island of `ring`, whose heads form one of two binary trees. A head inside
/// one of the two is a leaf of the other.
std::vector<Tree> double_binary_trees(const Ring& ring, const std::vector<int>& island_of_rank);
/// The hops from the root to the farthest rank.
int depth_of(const Tree& tree);

/// All-to-all, send_recv or send.
std::unique_ptr<Schedule> exchange_schedule(const Job& job);

/// Any other operation in two moves: each shard's owner collects and sums it, then hands it out.
std::unique_ptr<Schedule> direct_schedule(const Job& job, Carrier inbound, Carrier outbound);
/// All-reduce by switches inside `islands` of one size, and by double binary trees between them.
/// The first `owners` ranks of each island own a shard each.
std::unique_ptr<Schedule> switch_tree_schedule(const Job& job,
                                               const std::vector<std::vector<int>>& islands,
                                               int owners);
/// All-gather or reduce-scatter in log2(ranks) steps, which double or halve what a rank holds.
std::unique_ptr<Schedule> pat_schedule(const Job& job);
/// All-reduce in which every rank reads every other's whole buffer.
std::unique_ptr<Schedule> one_shot_schedule(const Job& job);

/// All-reduce by exchanges between ranks 1, 2, 4... places apart in `order`.
std::unique_ptr<Schedule> halving_doubling_schedule(const Job& job, const std::vector<int>& order);
/// All-reduce by a reduce-scatter inside each island, rings across them, and an all-gather.
std::unique_ptr<Schedule> hierarchical_schedule(const Job& job,
                                                const std::vector<std::vector<int>>& islands);

}  // namespace fabricast
