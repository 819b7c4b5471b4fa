#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// A rank's last phase of a round sends nothing. A few channels stay in step and leave the link
/// idle then, but many drift apart and fill each other's gaps.
constexpr int most_channels_in_step = 4;

/// All-reduce has the phases 0 to 2n - 2, in each of which a rank receives a shard and passes it
/// on. In phase n - 1 it finishes the sum of its own, so the other operations are the two halves.
/// Where channels drift, a second worker on the same threads takes the last phase of each round.
class RingSchedule final : public Schedule {
 public:
  RingSchedule(const Job& job, std::vector<Ring> rings)
      : job_(job),
        rings_(std::move(rings)),
        first_phase_(job.operation == Operation::all_gather ? job.ranks - 1 : 0),
        last_phase_((job.operation == Operation::reduce_scatter ? 1 : 2) * (job.ranks - 1)),
        rounds_(whole_pieces(job.rounds)),
        slices_(whole_pieces(job.slices)) {
    for (const Ring& ring : rings_) {
      first_channels_.push_back(first_channels_.back() + ring.channels);
    }
    const bool drifts =
        first_channels_.back() > most_channels_in_step && rounds_ > 1 && job.ranks > 1;
    phases_ = last_phase_ - first_phase_ + (drifts ? 0 : 1);
    for (const Ring& ring : rings_) {
      for (const int rank : ring.order) {
        add_worker({.rank = rank,
                    .steps = rounds_ * phases_ * slices_,
                    .channels = static_cast<double>(ring.channels),
                    .nic = ring.nics.empty() ? -1 : ring.nics[rank]});
      }
    }
    if (drifts) {
      first_finisher_ = static_cast<int>(workers().size());
      for (int worker = 0; worker < first_finisher_; ++worker) {
        const Worker first = workers()[worker];
        add_worker({first.rank, rounds_ * slices_, first.channels, worker, first.nic});
      }
    }
  }

  /// The first, the second and the last phase.
  [[nodiscard]] std::vector<int> telling_steps(int worker) const override {
    const int last = workers()[worker].steps - 1;
    return {0, std::min(slices_, last), last};
  }

  [[nodiscard]] std::int64_t grain() const override {
    return std::int64_t{job_.ranks} * first_channels_.back();
  }

 private:
  void fill(int worker, int index, Step& step) const override {
    const bool finisher = first_finisher_ > 0 && worker >= first_finisher_;
    const int place = finisher ? worker - first_finisher_ : worker;
    const int n = job_.ranks;
    const int ring = place / n;
    const int position = place % n;
    const int turn = index / slices_;
    const int phase = finisher ? last_phase_ : first_phase_ + turn % phases_;
    const int owner = rings_[ring].order[(position + 2 * n - 1 - phase) % n];
    // The short round goes first, so that the end of the collective is that of a whole one.
    const int round = rounds_ - 1 - (finisher ? turn : turn / phases_);
    const Range bytes =
        job_.buffer.share(owner, n)
            .shares(first_channels_[ring], first_channels_[ring + 1], first_channels_.back())
            .piece(round, job_.rounds)
            .piece(index % slices_, job_.slices);
    if (phase > first_phase_) {
      step.receives.push_back({.peer = position == 0 ? place + n - 1 : place - 1,
                               .bytes = bytes,
                               .reduce = phase < n,
                               .result = phase >= n - 1});
    }
    if (phase < last_phase_) {
      const int next = position == n - 1 ? place - position : place + 1;
      step.sends.push_back(
          {.peer = phase + 1 == last_phase_ ? first_finisher_ + next : next, .bytes = bytes});
    }
  }

  Job job_;
  std::vector<Ring> rings_;
  std::vector<int> first_channels_{0};
  int first_phase_;
  int last_phase_;
  int rounds_;
  int slices_;
  /// That the first workers run in each round.
  int phases_ = 0;
  /// Zero without finishers.
  int first_finisher_ = 0;
};

}  // namespace

std::unique_ptr<Schedule> ring_schedule(const Job& job, std::vector<Ring> rings) {
  return std::make_unique<RingSchedule>(job, std::move(rings));
}

}  // namespace fabricast
