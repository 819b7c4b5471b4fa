#pragma once

#include <optional>
#include <string>

#include "base/names.hpp"
#include "base/value.hpp"

namespace fabricast {

enum class Router { blind, cache_aware };
inline constexpr EnumNames<Router, 2> router_names{"router", {"blind", "cache-aware"}};

enum class Speculation { mtp, eagle, draft };
inline constexpr EnumNames<Speculation, 3> speculation_names{"speculation",
                                                             {"mtp", "eagle", "draft"}};

/// A [serving] table, which docs/serving.md describes. Defaults stand in for what is empty.
struct ServingSettings {
  std::optional<int> max_batch_tokens;
  std::optional<int> max_sequences;
  std::optional<double> memory_fraction;
  bool attention_dp = false;
  int attention_tp = 1;
  std::optional<bool> all_to_all;
  bool sequence_parallel = false;
  int dcp = 1;
  bool cuda_graphs = true;

  std::optional<int> requests;
  double length_spread = 0;
  double length_variation = 0;
  int seed = 1;
  std::optional<Duration> ttft_limit;
  std::optional<Duration> tpot_limit;

  int cached_prefix = 0;
  bool prefix_caching = true;
  std::optional<Router> router;

  int draft_tokens = 0;
  std::optional<double> acceptance_length;
  std::optional<Speculation> speculation;
  std::string draft_model;

  std::optional<int> prefill_tp;
  std::optional<int> prefill_ep;
  std::optional<int> prefill_replicas;
  std::optional<bool> prefill_attention_dp;

  [[nodiscard]] bool separates_prefill() const {
    return prefill_tp || prefill_ep || prefill_replicas || prefill_attention_dp;
  }
};

/// Overwrites the settings that a table has. Throws an InputError for a bad key or value.
void read_settings(const Value& table, ServingSettings& settings);

}  // namespace fabricast
