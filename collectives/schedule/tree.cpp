#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// Each rank of each tree has a worker that sums towards the root and one that copies away from
/// it. In an all-reduce the root's summing worker turns the data round.
class TreeSchedule final : public Schedule {
 public:
  TreeSchedule(const Job& job, const std::vector<Tree>& trees) : job_(job) {
    for (const Tree& tree : trees) {
      channels_ += tree.channels;
    }
    int first_channel = 0;
    for (const Tree& tree : trees) {
      add_tree(tree, job.buffer.shares(first_channel, first_channel + tree.channels, channels_));
      first_channel += tree.channels;
    }
  }

  [[nodiscard]] std::vector<int> telling_steps(int /*worker*/) const override { return {0}; }
  [[nodiscard]] std::int64_t grain() const override { return channels_; }

 private:
  struct Place {
    int parent = -1;
    std::vector<int> children;
    Range bytes;
  };

  static int summer(int place) { return 2 * place; }
  static int copier(int place) { return 2 * place + 1; }

  void add_tree(const Tree& tree, Range bytes) {
    const int first = static_cast<int>(places_.size());
    const int rounds = whole_pieces(job_.rounds);
    const bool both_ways = job_.operation == Operation::all_reduce;
    places_.resize(first + job_.ranks, {.bytes = bytes});
    for (int rank = 0; rank < job_.ranks; ++rank) {
      const bool root = tree.parents[rank] < 0;
      if (!root) {
        places_[first + rank].parent = first + tree.parents[rank];
        places_[first + tree.parents[rank]].children.push_back(first + rank);
      }
      const double channels = tree.channels * (both_ways && !root ? 0.5 : 1);
      const bool copies = both_ways ? !root : job_.operation == Operation::broadcast;
      const int nic = tree.nics.empty() ? -1 : tree.nics[rank];
      add_worker({rank, job_.operation == Operation::broadcast ? 0 : rounds, channels, -1, nic});
      add_worker({rank, copies ? rounds : 0, channels, -1, nic});
    }
  }

  void fill(int worker, int index, Step& step) const override {
    const Place& place = places_[worker / 2];
    const Range bytes = place.bytes.piece(index, job_.rounds);
    const bool root = place.parent < 0;
    const bool all_reduce = job_.operation == Operation::all_reduce;
    const bool sums = worker == summer(worker / 2);
    if (sums) {
      for (const int child : place.children) {
        step.receives.push_back({.peer = summer(child),
                                 .bytes = bytes,
                                 .reduce = true,
                                 .result = root && child == place.children.back()});
      }
      if (!root) {
        step.sends.push_back({.peer = summer(place.parent), .bytes = bytes});
      }
    } else if (!root) {
      const bool turned = all_reduce && places_[place.parent].parent < 0;
      step.receives.push_back({.peer = turned ? summer(place.parent) : copier(place.parent),
                               .bytes = bytes,
                               .result = true});
    }
    if (!sums || (root && all_reduce)) {
      for (const int child : place.children) {
        step.sends.push_back({.peer = copier(child), .bytes = bytes});
      }
    }
  }

  Job job_;
  int channels_ = 0;
  std::vector<Place> places_;
};

/// In this tree the odd positions are the leaves.
int binary_parent(int position, int count) {
  if (position == 0) {
    return -1;
  }
  const int lowest_bit = position & -position;
  const int above = (position ^ lowest_bit) | (lowest_bit << 1);
  return above < count ? above : position ^ lowest_bit;
}

}  // namespace

std::unique_ptr<Schedule> tree_schedule(const Job& job, const std::vector<Tree>& trees) {
  return std::make_unique<TreeSchedule>(job, trees);
}

Tree chain_along(const Ring& ring, Operation operation) {
  const std::size_t n = ring.order.size();
  const std::size_t towards_root = operation == Operation::reduce ? 1 : n - 1;
  Tree chain{std::vector<int>(n), ring.channels, ring.nics};
  for (std::size_t position = 0; position < n; ++position) {
    chain.parents[ring.order[position]] = ring.order[(position + towards_root) % n];
  }
  chain.parents[0] = -1;
  return chain;
}

std::vector<Tree> double_binary_trees(const Ring& ring, const std::vector<int>& island_of_rank) {
  Tree chains{std::vector<int>(ring.order.size(), -1), ring.channels, ring.nics};
  std::vector<int> heads;
  int previous = -1;
  for (const int rank : ring.order) {
    if (previous >= 0 && island_of_rank[previous] == island_of_rank[rank]) {
      chains.parents[rank] = previous;
    } else {
      heads.push_back(rank);
    }
    previous = rank;
  }
  const int count = static_cast<int>(heads.size());
  std::vector<Tree> trees(count > 1 && ring.channels > 1 ? 2 : 1, chains);
  if (trees.size() == 2) {
    trees[1].channels = ring.channels / 2;
    trees[0].channels -= trees[1].channels;
  }
  for (Tree& tree : trees) {
    for (int position = 1; position < count; ++position) {
      tree.parents[heads[position]] = heads[binary_parent(position, count)];
    }
    // Mirroring an even number of heads, or shifting an odd one, swaps leaves and inner nodes.
    if (count % 2 == 0) {
      std::reverse(heads.begin(), heads.end());
    } else {
      std::rotate(heads.begin(), heads.begin() + 1, heads.end());
    }
  }
  return trees;
}

int depth_of(const Tree& tree) {
  int deepest = 0;
  for (int above : tree.parents) {
    int depth = 0;
    for (; above >= 0; above = tree.parents[above]) {
      ++depth;
    }
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

}  // namespace fabricast
