#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// All-reduce has the phases 0 to 2n - 2, in each of which a rank receives a shard and passes it
/// on. In phase n - 1 it finishes the sum of its own, so the other operations are the two halves.
class RingSchedule final : public Schedule {
 public:
  RingSchedule(const Job& job, std::vector<Ring> rings)
      : job_(job),
        rings_(std::move(rings)),
        first_phase_(job.operation == Operation::all_gather ? job.ranks - 1 : 0),
        last_phase_((job.operation == Operation::reduce_scatter ? 1 : 2) * (job.ranks - 1)),
        slices_(whole_pieces(job.slices)) {
    const int steps = whole_pieces(job.rounds) * (last_phase_ - first_phase_ + 1) * slices_;
    for (const Ring& ring : rings_) {
      first_channels_.push_back(first_channels_.back() + ring.channels);
      for (const int rank : ring.order) {
        add_worker({rank, steps, static_cast<double>(ring.channels)});
      }
    }
  }

 private:
  void fill(int worker, int index, Step& step) const override {
    const int n = job_.ranks;
    const int ring = worker / n;
    const int position = worker % n;
    const int phases = last_phase_ - first_phase_ + 1;
    const int phase = first_phase_ + index / slices_ % phases;
    const int owner = rings_[ring].order[(position + 2 * n - 1 - phase) % n];
    const Range bytes =
        job_.buffer.share(owner, n)
            .shares(first_channels_[ring], first_channels_[ring + 1], first_channels_.back())
            .piece(index / slices_ / phases, job_.rounds)
            .piece(index % slices_, job_.slices);
    if (phase > first_phase_) {
      step.receives.push_back({.peer = position == 0 ? worker + n - 1 : worker - 1,
                               .bytes = bytes,
                               .reduce = phase < n,
                               .result = phase >= n - 1});
    }
    if (phase < last_phase_) {
      step.sends.push_back(
          {.peer = position == n - 1 ? worker - position : worker + 1, .bytes = bytes});
    }
  }

  Job job_;
  std::vector<Ring> rings_;
  std::vector<int> first_channels_{0};
  int first_phase_;
  int last_phase_;
  int slices_;
};

}  // namespace

std::unique_ptr<Schedule> ring_schedule(const Job& job, std::vector<Ring> rings) {
  return std::make_unique<RingSchedule>(job, std::move(rings));
}

}  // namespace fabricast
