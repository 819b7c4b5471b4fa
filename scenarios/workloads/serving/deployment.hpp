#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/value.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "scenarios/workloads/serving/engines.hpp"
#include "scenarios/workloads/serving/request_log.hpp"

namespace fabricast {

struct Layout {
  /// Empty takes all GPUs left.
  std::optional<int> tp;
  int pp = 1;
  int ep = 1;
  int replicas = 1;
  /// Empty to place groups by the wiring.
  GpuList gpus;
  /// Without `gpus`, takes the first ones instead, as an engine does that is told nothing.
  bool in_index_order = false;
};

/// What runs on the fabric. The fabric's [serving] table holds the rest.
struct Deployment {
  Model model;
  Layout layout;
  /// Empty for the checkpoint's types.
  std::optional<DataType> weights;
  std::optional<DataType> kv;
  ServingEngine engine;
  /// [serving] keys that take precedence over the fabric's.
  Value serving = Value::table();

  [[nodiscard]] DataType weight_type() const { return weights.value_or(model.weights); }
  [[nodiscard]] DataType kv_type() const { return kv.value_or(model.kv); }
};

/// Closed-loop clients, Poisson arrivals, a log's own arrivals, or with none of these every request
/// queued at once.
struct Workload {
  int input_tokens = 0;
  int output_tokens = 0;
  std::optional<int> clients;
  std::optional<double> requests_per_s;
  /// Gives each request's lengths; those above are then its means.
  std::shared_ptr<const RequestLog> log;
  bool as_logged = false;

  /// Whether requests come whether or not earlier ones are answered.
  [[nodiscard]] bool is_open() const { return requests_per_s || as_logged; }
  [[nodiscard]] bool is_offline() const { return !clients && !is_open(); }
  [[nodiscard]] int longest() const { return log ? log->longest : input_tokens + output_tokens; }
};

/// The lengths of a request log, with no load yet.
Workload logged_lengths(const std::string& path);

// Limits on a workload, far above real use.
inline constexpr int most_tokens = 16'000'000;
inline constexpr int most_clients = 200'000;
inline constexpr int most_requests = 2'000'000;
inline constexpr double lowest_rate = 1e-4;
inline constexpr double highest_rate = 1e6;

}  // namespace fabricast
