#include "collectives/schedule/algorithms.hpp"

namespace fabricast {
namespace {

/// Three workers for each rank form a pipeline: one offers the rank's input to the owners, one
/// sums what the rank owns and hands it out, and one collects from the owners.
class DirectSchedule final : public Schedule {
 public:
  /// If `all_own_all`, the owners need hand out nothing but word that they have finished reading.
  DirectSchedule(const Job& job, Carrier inbound, Carrier outbound, bool all_own_all)
      : job_(job),
        inbound_(inbound),
        outbound_(outbound),
        all_own_all_(all_own_all),
        sums_(job.operation != Operation::all_gather && job.operation != Operation::broadcast),
        hands_out_(job.operation != Operation::reduce_scatter &&
                   job.operation != Operation::reduce),
        owners_(job.operation == Operation::broadcast || job.operation == Operation::reduce
                    ? 1
                    : job.ranks) {
    for (const int workers : {sums_ ? job.ranks : 0, owners_, hands_out_ ? job.ranks : 0}) {
      for (int rank = 0; rank < job.ranks; ++rank) {
        add_worker({rank, rank < workers ? whole_pieces(job.rounds) : 0,
                    static_cast<double>(job.channels)});
      }
    }
  }

  [[nodiscard]] std::vector<int> telling_steps(int /*worker*/) const override { return {0}; }
  [[nodiscard]] std::int64_t grain() const override { return all_own_all_ ? 1 : owners_; }

 private:
  [[nodiscard]] Range owned(int owner, int round) const {
    return (all_own_all_ ? job_.buffer : job_.buffer.share(owner, owners_))
        .piece(round, job_.rounds);
  }

  [[nodiscard]] Range handed_out(int owner, int round) const {
    return all_own_all_ ? Range() : owned(owner, round);
  }

  void fill_for_owner(int owner, int round, Step& step) const {
    const int n = job_.ranks;
    for (int rank = 0; rank < n; ++rank) {
      if (sums_) {
        step.receives.push_back({.peer = rank,
                                 .bytes = owned(owner, round),
                                 .carrier = inbound_,
                                 .reduce = rank > 0,
                                 .result = rank == n - 1 && (all_own_all_ || !hands_out_)});
      }
      if (hands_out_) {
        step.sends.push_back({2 * n + rank, handed_out(owner, round), outbound_});
      }
    }
  }

  void fill(int worker, int round, Step& step) const override {
    const int n = job_.ranks;
    if (worker / n == 1) {
      fill_for_owner(worker - n, round, step);
      return;
    }
    for (int owner = 0; owner < owners_; ++owner) {
      if (worker < n) {
        step.sends.push_back({n + owner, owned(owner, round), inbound_});
      } else {
        step.receives.push_back({.peer = n + owner,
                                 .bytes = handed_out(owner, round),
                                 .carrier = outbound_,
                                 .result = true});
      }
    }
  }

  Job job_;
  Carrier inbound_;
  Carrier outbound_;
  bool all_own_all_;
  bool sums_;
  bool hands_out_;
  int owners_;
};

}  // namespace

std::unique_ptr<Schedule> direct_schedule(const Job& job, Carrier inbound, Carrier outbound) {
  return std::make_unique<DirectSchedule>(job, inbound, outbound, false);
}

std::unique_ptr<Schedule> one_shot_schedule(const Job& job) {
  return std::make_unique<DirectSchedule>(job, Carrier::pulled, Carrier::pushed, true);
}

}  // namespace fabricast
