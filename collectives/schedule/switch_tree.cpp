#include <numeric>

#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// The ranks at one position of each island own one shard. Each has its switch sum the island's
/// copies, they all-reduce it among themselves over two binary trees, and each has its switch
/// multicast the result. A rank has a worker that offers its input and one that collects, and for
/// each tree one that sums towards the root and one that copies away from it.
class SwitchTree final : public Schedule {
 public:
  SwitchTree(const Job& job, std::vector<std::vector<int>> islands, int owners)
      : job_(job), islands_(std::move(islands)), owners_(owners), places_(job.ranks) {
    std::vector<int> each(islands_.size());
    std::iota(each.begin(), each.end(), 0);
    for (const Tree& tree : double_binary_trees({each, 2}, each)) {
      Branches& branches = trees_.emplace_back(tree.parents);
      branches.children.resize(each.size());
      for (const int island : each) {
        if (tree.parents[island] >= 0) {
          branches.children[tree.parents[island]].push_back(island);
        }
      }
    }
    for (const int island : each) {
      for (int position = 0; position < width(); ++position) {
        places_[islands_[island][position]] = {island, position};
      }
    }
    const int rounds = whole_pieces(job.rounds);
    const double channels = job.channels;
    for (int rank = 0; rank < job.ranks; ++rank) {
      add_worker({rank, rounds, channels});
      add_worker({rank, rounds, channels});
      for (const Branches& tree : trees_) {
        const bool root = tree.parents[places_[rank].island] < 0;
        const int steps = places_[rank].position < owners_ ? rounds : 0;
        add_worker({rank, steps, channels / tree_count()});
        add_worker({rank, root ? 0 : steps, channels / tree_count()});
      }
    }
  }

  [[nodiscard]] std::vector<int> telling_steps(int /*worker*/) const override { return {0}; }
  [[nodiscard]] std::int64_t grain() const override { return std::int64_t{owners_} * tree_count(); }

 private:
  struct Place {
    int island = 0;
    int position = 0;
  };

  /// Of islands.
  struct Branches {
    explicit Branches(std::vector<int> of_each) : parents(std::move(of_each)) {}

    std::vector<int> parents;
    std::vector<std::vector<int>> children;
  };

  [[nodiscard]] int width() const { return static_cast<int>(islands_.front().size()); }
  [[nodiscard]] int tree_count() const { return static_cast<int>(trees_.size()); }
  [[nodiscard]] int workers_per_rank() const { return 2 + 2 * tree_count(); }

  [[nodiscard]] int offerer(int rank) const { return rank * workers_per_rank(); }
  [[nodiscard]] int collector(int rank) const { return offerer(rank) + 1; }
  [[nodiscard]] int summer(Place place, int tree) const {
    return offerer(islands_[place.island][place.position]) + 2 + 2 * tree;
  }
  /// At the root, the summing worker turns the data round.
  [[nodiscard]] int copier(Place place, int tree) const {
    return summer(place, tree) + (trees_[tree].parents[place.island] < 0 ? 0 : 1);
  }

  [[nodiscard]] Range owned(int position, int tree, int round) const {
    return job_.buffer.share(position, owners_).share(tree, tree_count()).piece(round, job_.rounds);
  }

  void fill_for_owner(int worker, Place place, int tree, int round, Step& step) const {
    const Range bytes = owned(place.position, tree, round);
    const std::vector<int>& neighbours = islands_[place.island];
    const std::vector<int>& children = trees_[tree].children[place.island];
    const Place parent{trees_[tree].parents[place.island], place.position};
    if (worker == summer(place, tree)) {
      for (const int rank : neighbours) {
        step.receives.push_back(
            {offerer(rank), bytes, Carrier::switch_reduced, rank != neighbours.front()});
      }
      for (const int child : children) {
        step.receives.push_back(
            {.peer = summer({child, place.position}, tree), .bytes = bytes, .reduce = true});
      }
    } else {
      step.receives.push_back({copier(parent, tree), bytes});
    }
    if (worker != copier(place, tree)) {
      step.sends.push_back({summer(parent, tree), bytes});
      return;
    }
    for (const int rank : neighbours) {
      step.sends.push_back({collector(rank), bytes, Carrier::multicast});
    }
    for (const int child : children) {
      step.sends.push_back({copier({child, place.position}, tree), bytes});
    }
  }

  void fill(int worker, int round, Step& step) const override {
    const int rank = worker / workers_per_rank();
    if (worker > collector(rank)) {
      fill_for_owner(worker, places_[rank], (worker - collector(rank) - 1) / 2, round, step);
      return;
    }
    for (int position = 0; position < owners_; ++position) {
      const Place owner{places_[rank].island, position};
      for (int tree = 0; tree < tree_count(); ++tree) {
        const Range bytes = owned(position, tree, round);
        if (worker == offerer(rank)) {
          step.sends.push_back({summer(owner, tree), bytes, Carrier::switch_reduced});
        } else {
          step.receives.push_back({.peer = copier(owner, tree),
                                   .bytes = bytes,
                                   .carrier = Carrier::multicast,
                                   .result = true});
        }
      }
    }
  }

  Job job_;
  std::vector<std::vector<int>> islands_;
  int owners_;
  std::vector<Place> places_;
  std::vector<Branches> trees_;
};

}  // namespace

std::unique_ptr<Schedule> switch_tree_schedule(const Job& job,
                                               const std::vector<std::vector<int>>& islands,
                                               int owners) {
  return std::make_unique<SwitchTree>(job, islands, owners);
}

}  // namespace fabricast
