#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// Worker r sends for rank r and worker n + r receives.
class ExchangeSchedule final : public Schedule {
 public:
  explicit ExchangeSchedule(const Job& job) : job_(job) {
    const int rounds = whole_pieces(job.rounds);
    for (const int active_in_send : {0, 1}) {
      for (int rank = 0; rank < job.ranks; ++rank) {
        const bool active = job.operation != Operation::send || rank == active_in_send;
        add_worker({rank, active ? rounds : 0, static_cast<double>(job.channels)});
      }
    }
  }

  [[nodiscard]] std::vector<int> telling_steps(int /*worker*/) const override { return {0}; }

 private:
  /// All-to-all blocks are equal, so bytes that are left over stay where they are.
  [[nodiscard]] Range block(int peer) const {
    if (job_.operation != Operation::all_to_all) {
      return job_.buffer;
    }
    const std::int64_t size = job_.buffer.size() / job_.ranks;
    return {peer * size, (peer + 1) * size};
  }

  void fill(int worker, int index, Step& step) const override {
    const int n = job_.ranks;
    const bool to_all = job_.operation == Operation::all_to_all;
    for (int distance = to_all ? 0 : 1; distance < (to_all ? n : 2); ++distance) {
      if (worker < n) {
        const int peer = (worker + distance) % n;
        step.sends.push_back({.peer = n + peer, .bytes = block(peer).piece(index, job_.rounds)});
      } else {
        const int peer = (worker - distance) % n;
        step.receives.push_back(
            {.peer = peer, .bytes = block(peer).piece(index, job_.rounds), .result = true});
      }
    }
  }

  Job job_;
};

}  // namespace

std::unique_ptr<Schedule> exchange_schedule(const Job& job) {
  return std::make_unique<ExchangeSchedule>(job);
}

}  // namespace fabricast
