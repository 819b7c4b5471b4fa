#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "scenarios/studies/plan/operating_point.hpp"

namespace fabricast {

/// How a candidate runs one of the plan's models.
struct ChosenRun {
  /// Its position in the plan.
  std::size_t model = 0;
  Variant variant;
  /// With its GPUs.
  Layout layout;
  bool attention_dp = false;
  std::string layout_name;
  /// Of the system's time.
  double time_share = 1;
  /// What hand_over.hpp gives for it.
  std::string fabric_file;
  std::string launch;

  /// The fabric with this run's NCCL settings.
  [[nodiscard]] FabricSpec on(FabricSpec fabric) const {
    if (variant.p2p_through_cpus) {
      fabric.collectives.p2p_level = P2pLevel::sys;
    }
    return fabric;
  }
};

/// What a candidate does with less effort than its best.
struct Fallback {
  double tok_s = 0;
  Power below_rating;
  std::string layout_name;
};

/// The best that a candidate can do within the limits.
struct Offer {
  /// Its position in the plan.
  std::size_t candidate = 0;
  /// For a training job, only its tokens/s.
  OperatingPoint point;
  /// For each of the plan's models.
  std::vector<ChosenRun> runs;
  std::shared_ptr<const TrainingRun> training;
  /// Each weighted by the time that the workloads take.
  ErrorTerms terms;
  TimeShares shares;
  double communication_share = 0;
  Power below_rating;
  /// Of the workload that takes the most time.
  Bottleneck bottleneck;
  Warnings warnings;
  /// Of each variant that fits, the chosen one first. With several models, only the chosen ones
  /// as one.
  std::vector<LayoutCurves> curves;
  /// With stock settings: in its best layout, and with all GPUs in one tensor-parallel group.
  /// Empty if that misses the limits, or was not tried.
  std::optional<Fallback> stock;
  std::optional<Fallback> one_group;
};

struct SearchResult {
  /// In the plan's order.
  std::vector<Offer> offers;
  std::vector<Rejection> rejected;
  /// Of a candidate, a model, a layout and settings.
  std::size_t combinations = 0;
};

/// Finds each candidate's layout, settings and concurrency with the most tokens/s within the
/// latency limits. The result does not depend on the number of threads.
SearchResult search(const Plan& plan, const Workers& workers = {});

/// The offer's own layouts and settings on a changed fabric. Empty if they miss the limits there.
std::optional<Fallback> retry_on(const Plan& plan, const Offer& offer, const FabricSpec& fabric);

}  // namespace fabricast
