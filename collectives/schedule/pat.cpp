#include <bit>

#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// In an all-gather each rank holds a run of shards that starts at its own. It doubles the run by
/// taking that of the rank 1, 2, 4... places ahead. A reduce-scatter is the same backwards.
class PatSchedule final : public Schedule {
 public:
  explicit PatSchedule(const Job& job)
      : job_(job),
        gathers_(job.operation == Operation::all_gather),
        exchanges_(static_cast<int>(std::bit_width(static_cast<unsigned>(job.ranks - 1)))) {
    for (int rank = 0; rank < job.ranks; ++rank) {
      add_worker({rank, exchanges_ + 1, static_cast<double>(job.channels)});
    }
  }

  [[nodiscard]] std::int64_t grain() const override { return job_.ranks; }

 private:
  void add_messages(int rank, int exchange, bool receiving, std::vector<Message>& messages) const {
    const int n = job_.ranks;
    const int distance = 1 << (gathers_ ? exchange : exchanges_ - 1 - exchange);
    const bool with_rank_ahead = gathers_ == receiving;
    const int peer = (with_rank_ahead ? rank + distance : rank + n - distance) % n;
    const int first = with_rank_ahead ? peer : rank;
    const int last = first + std::min(distance, n - distance);
    const auto add = [&](int from, int to) {
      messages.push_back({.peer = peer,
                          .bytes = job_.buffer.shares(from, to, n),
                          .reduce = !gathers_,
                          .result = gathers_ || distance == 1});
    };
    add(first, std::min(last, n));
    if (last > n) {
      add(0, last - n);
    }
  }

  void fill(int rank, int index, Step& step) const override {
    if (index > 0) {
      add_messages(rank, index - 1, true, step.receives);
    }
    if (index < exchanges_) {
      add_messages(rank, index, false, step.sends);
    }
  }

  Job job_;
  bool gathers_;
  int exchanges_;
};

}  // namespace

std::unique_ptr<Schedule> pat_schedule(const Job& job) {
  return std::make_unique<PatSchedule>(job);
}

}  // namespace fabricast
