#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "collectives/collective_curve.hpp"
#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {

/// A collective of this size takes its latency alone.
inline constexpr Bytes tiny_message = kib(1);

/// The replicas and stages that run at the same time, and so share links.
struct Activity {
  int replicas = 1;
  int stages = 1;
};

/// A collective that a stage runs in every step.
struct Exchange {
  const CollectiveCurve* curve = nullptr;
  /// Which of the curve's groups the stage is; empty if it waits for all of them.
  std::optional<int> group;
  /// For each token or sequence.
  Bytes size;
  double times = 0;

  [[nodiscard]] Duration time(Bytes whole) const { return curve->time(whole, group); }
};

/// A stage's collectives, by the count that their size follows.
struct StageExchanges {
  /// The tokens of the fullest attention rank.
  std::vector<Exchange> by_tokens;
  /// The tokens of all attention ranks, on their way to the experts and back.
  std::vector<Exchange> by_routed;
  /// The sequences that sample a token.
  std::vector<Exchange> by_sampled;
  /// Under decode context parallelism: the decoding tokens, and the cached context of prompts.
  std::vector<Exchange> by_decoded;
  std::vector<Exchange> by_earlier;
};

/// Finds the collectives of each replica's steps.
class ExchangePlanner {
 public:
  /// The arguments must outlive it, and `collectives` its results too.
  ExchangePlanner(const ServingSetup& setup, const CollectiveCache& collectives,
                  const Activity& activity);

  /// One for each pipeline stage.
  std::vector<StageExchanges> of_replica(int replica);

 private:
  /// A stage's tensor-parallel group among those that run beside it.
  struct Seat {
    const std::vector<GpuList>* groups = nullptr;
    int group = 0;
  };

  [[nodiscard]] std::vector<Distance> distances(const GpuList& from, const GpuList& to) const;
  Seat seat_of(int replica, int stage);
  void add(std::vector<Exchange>& to, const Seat& seat, int ranks, Operation operation, Bytes size,
           double times) const;
  void add_reductions(std::vector<Exchange>& to, const Seat& seat, double times) const;
  void add_dispatch(std::vector<Exchange>& to, const Seat& seat, const ExpertLayer& experts,
                    double layers) const;
  void add_context_parallel(StageExchanges& to, const Seat& seat, const LayerShard& layer,
                            double layers) const;
  void add_handover(std::vector<Exchange>& to, int replica, int stage);
  StageExchanges of_stage(int replica, int stage);

  const ServingSetup& setup_;
  const CollectiveCache& collectives_;
  CollectiveSettings settings_;
  Activity activity_;
  Bytes token_;
  /// In a pipeline that is not full, a busy stage stands for the idle ones after it. One that is
  /// wired otherwise takes its place in a copy of the list.
  std::vector<GpuList> busy_groups_;
  std::list<std::vector<GpuList>> other_groups_;
  /// Boundaries that are wired alike share a curve.
  std::map<std::vector<Distance>, const CollectiveCurve*> boundaries_;
};

/// Whether two replicas' collectives take as long as each other, for a few tokens and for `tokens`.
bool take_as_long(const std::vector<StageExchanges>& a, const std::vector<StageExchanges>& b,
                  double tokens);

}  // namespace fabricast
