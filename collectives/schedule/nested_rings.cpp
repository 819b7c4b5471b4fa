#include <bit>

#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// All-reduce over a grid of ranks: a ring reduce-scatter along each dimension in turn, each on
/// the shard that the last one left, then all-gathers in the opposite order. A rank outside the
/// grid first gives its data to a rank inside, and gets the result back at the end.
/// Worker r works for rank r.
class NestedRings final : public Schedule {
 public:
  /// The first dimension varies fastest in `grid`. `hosts[r]` is -1 for ranks in the grid.
  NestedRings(const Job& job, std::vector<int> dimensions, std::vector<int> grid,
              std::vector<int> hosts)
      : buffer_(job.buffer),
        dimensions_(std::move(dimensions)),
        grid_(std::move(grid)),
        hosts_(std::move(hosts)),
        cells_(job.ranks),
        guests_(job.ranks) {
    for (const int length : dimensions_) {
      moves_ += 2 * (length - 1);
    }
    for (std::size_t cell = 0; cell < grid_.size(); ++cell) {
      cells_[grid_[cell]] = static_cast<int>(cell);
    }
    for (int rank = 0; rank < job.ranks; ++rank) {
      if (hosts_[rank] >= 0) {
        guests_[hosts_[rank]].push_back(rank);
      }
      add_worker({rank, hosts_[rank] >= 0 ? 2 : moves_ + 1, static_cast<double>(job.channels)});
    }
  }

 private:
  /// One end of the `move`th exchange of a cell.
  [[nodiscard]] Message end_of(int move, int cell, bool receiving) const {
    const bool gathering = move >= moves_ / 2;
    // Counted from the outside in, the all-gathers mirror the reduce-scatters.
    int turn = gathering ? moves_ - 1 - move : move;
    Range bytes = buffer_;
    int stride = 1;
    std::size_t level = 0;
    for (; turn >= dimensions_[level] - 1; ++level) {
      bytes = bytes.share(cell / stride % dimensions_[level], dimensions_[level]);
      turn -= dimensions_[level] - 1;
      stride *= dimensions_[level];
    }
    const int n = dimensions_[level];
    const int position = cell / stride % n;
    const int neighbour = (position + (receiving ? n - 1 : 1)) % n;
    const int sender = receiving ? neighbour : position;
    const int shard = (sender + (gathering ? turn + 2 : n - 1 - turn)) % n;
    return {.peer = grid_[cell + (neighbour - position) * stride],
            .bytes = bytes.share(shard, n),
            .reduce = receiving && !gathering,
            .result = receiving && move >= moves_ / 2 - 1};
  }

  void fill(int rank, int index, Step& step) const override {
    if (hosts_[rank] >= 0) {
      (index == 0 ? step.sends : step.receives)
          .push_back({.peer = hosts_[rank], .bytes = buffer_, .result = index > 0});
      return;
    }
    if (index > 0) {
      step.receives.push_back(end_of(index - 1, cells_[rank], true));
    }
    if (index < moves_) {
      step.sends.push_back(end_of(index, cells_[rank], false));
    }
    for (const int guest : guests_[rank]) {
      if (index == 0) {
        step.receives.push_back({.peer = guest, .bytes = buffer_, .reduce = true});
      } else if (index == moves_) {
        step.sends.push_back({.peer = guest, .bytes = buffer_});
      }
    }
  }

  Range buffer_;
  std::vector<int> dimensions_;
  std::vector<int> grid_;
  std::vector<int> hosts_;
  std::vector<int> cells_;
  std::vector<std::vector<int>> guests_;
  int moves_ = 0;
};

}  // namespace

std::unique_ptr<Schedule> halving_doubling_schedule(const Job& job, const std::vector<int>& order) {
  const int levels = static_cast<int>(std::bit_width(order.size())) - 1;
  const int guests = job.ranks - (1 << levels);
  std::vector<int> grid;
  std::vector<int> hosts(job.ranks, -1);
  for (int position = 0; position < job.ranks; ++position) {
    if (position < 2 * guests && position % 2 == 1) {
      hosts[order[position]] = order[position - 1];
    } else {
      grid.push_back(order[position]);
    }
  }
  return std::make_unique<NestedRings>(job, std::vector<int>(levels, 2), std::move(grid),
                                       std::move(hosts));
}

std::unique_ptr<Schedule> hierarchical_schedule(const Job& job,
                                                const std::vector<std::vector<int>>& islands) {
  std::size_t width = job.ranks;
  for (const std::vector<int>& island : islands) {
    width = std::min(width, island.size());
  }
  std::vector<int> grid;
  std::vector<int> hosts(job.ranks, -1);
  for (const std::vector<int>& island : islands) {
    for (std::size_t position = 0; position < island.size(); ++position) {
      if (position < width) {
        grid.push_back(island[position]);
      } else {
        hosts[island[position]] = island[position % width];
      }
    }
  }
  const std::vector<int> dimensions{static_cast<int>(width), static_cast<int>(islands.size())};
  return std::make_unique<NestedRings>(job, dimensions, std::move(grid), std::move(hosts));
}

}  // namespace fabricast
