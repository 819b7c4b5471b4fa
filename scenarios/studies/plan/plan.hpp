#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/economics.hpp"
#include "scenarios/studies/study_file.hpp"

// A plan file as checked plain data. docs/planning.md describes the file.
namespace fabricast {

inline constexpr std::size_t most_candidates = 5'000;
/// Of a candidate and a layout.
inline constexpr std::size_t most_combinations = 100'000;

/// On a workload's means.
struct LatencyLimits {
  std::optional<Duration> ttft;
  std::optional<Duration> tpot;
};

struct MixEntry {
  Workload lengths;
  /// Of the requests. The shares of a mix sum to one.
  double share = 1;
  LatencyLimits limits;
};

struct Candidate {
  /// Its id is the candidate's name.
  FabricSpec fabric;
  Ownership ownership;
  /// Whether the power is the user's own figure, and not summed from ratings.
  bool power_stated = false;
};

struct Rejection {
  std::string fabric;
  std::string reason;
};

struct Plan {
  Heading heading;
  ServedModel model;
  std::vector<MixEntry> mix;
  /// The numbers of clients to try. Empty searches for the best.
  std::vector<int> concurrencies;
  /// Output tokens/s at the peak.
  std::optional<double> demand_tok_s;
  Economics economics;
  std::vector<Candidate> candidates;
  /// Points of a grid whose parts do not go together.
  std::vector<Rejection> unbuildable;
  Warnings warnings;
};

/// A shipped example's name or a path.
StudyFile open_plan(const std::string& name);
/// The overrides and calibrations of `command_line` apply to every candidate.
Plan read_plan(const StudyFile& file, const FabricSource& command_line = {});

}  // namespace fabricast
