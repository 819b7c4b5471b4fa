#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/economics.hpp"
#include "scenarios/studies/study_file.hpp"
#include "scenarios/studies/training_task.hpp"
#include "scenarios/studies/variations.hpp"

// A plan file as checked plain data. docs/planning.md describes the file.
namespace fabricast {

inline constexpr std::size_t most_candidates = 5'000;
/// Of a candidate, a layout and settings.
inline constexpr std::size_t most_combinations = 100'000;

/// A request's two waits, as a workload's means and 99th percentiles.
enum class Latency { ttft, tpot, ttft_p99, tpot_p99 };
inline constexpr std::array all_latencies{Latency::ttft, Latency::tpot, Latency::ttft_p99,
                                          Latency::tpot_p99};
inline constexpr EnumNames<Latency, 4> latency_names{"latency",
                                                     {"ttft", "tpot", "ttft_p99", "tpot_p99"}};

template <class Figure>
struct ByLatency {
  std::array<Figure, 4> all{};
  Figure& operator[](Latency which) { return all.at(static_cast<std::size_t>(which)); }
  const Figure& operator[](Latency which) const { return all.at(static_cast<std::size_t>(which)); }
};

struct LatencyLimits : ByLatency<std::optional<Duration>> {
  [[nodiscard]] bool any() const { return all != LatencyLimits().all; }
};

/// Of all the servers together. Renting is free of the first two.
struct PurchaseLimits {
  std::optional<double> budget;
  std::optional<Power> power;
  /// Of a training job.
  std::optional<Duration> time;
};

struct MixEntry {
  Workload lengths;
  /// Of the requests. The shares of a mix sum to one.
  double share = 1;
  LatencyLimits limits;
  /// Its position in the plan.
  std::size_t model = 0;
};

struct PartLine {
  std::string id;
  std::string name;
  int count = 0;
  /// Of one. Empty where another line's price covers it.
  std::optional<double> price;
};

struct Candidate {
  /// Its id is the candidate's name.
  FabricSpec fabric;
  Ownership ownership;
  /// Whether the power is the user's own figure, and not summed from ratings.
  bool power_stated = false;
  /// Their prices add up to that of a system that is bought.
  std::vector<PartLine> parts;
  /// Whether a [design] gave it, and the user did not name it.
  bool designed = false;
};

struct Rejection {
  std::string fabric;
  std::string reason;
};

struct Plan {
  Heading heading;
  /// Each has a workload.
  std::vector<ServedModel> models;
  std::vector<MixEntry> mix;
  /// In place of a mix, for the one model.
  std::optional<TrainingTask> training;
  Tuning tuning;
  PurchaseLimits limits;
  /// The numbers of clients to try. Empty searches for the best.
  std::vector<int> concurrencies;
  /// Output tokens/s at the peak.
  std::optional<double> demand_tok_s;
  Economics economics;
  std::vector<Candidate> candidates;
  /// Points of a grid whose parts do not go together.
  std::vector<Rejection> unbuildable;
  Warnings warnings;

  /// "1000/300", after the model's name if there are several.
  [[nodiscard]] std::string workload_name(std::size_t index) const {
    return (models.size() > 1 ? models[mix[index].model].name + " " : "") +
           lengths_text(mix[index].lengths);
  }
};

/// A shipped example's name or a path.
StudyFile open_plan(const std::string& name);
/// The overrides and calibrations of `command_line` apply to every candidate.
Plan read_plan(const StudyFile& file, const FabricSource& command_line = {});

}  // namespace fabricast
