#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "scenarios/workloads/serving/engines.hpp"

namespace fabricast {

struct Layout {
  /// Empty takes all GPUs left.
  std::optional<int> tp;
  int pp = 1;
  int ep = 1;
  int replicas = 1;
  /// Empty for index order.
  GpuList gpus;
};

/// What runs on the fabric. The fabric's [serving] table holds the rest.
struct Deployment {
  Model model;
  Layout layout;
  /// Empty for the checkpoint's type.
  std::optional<DataType> weights;
  DataType kv = DataType::bf16;
  ServingEngine engine;
  /// [serving] keys that take precedence over the fabric's.
  Value serving = Value::table();
};

/// Closed-loop clients, Poisson arrivals, or with neither every request queued at once.
struct Workload {
  int input_tokens = 0;
  int output_tokens = 0;
  std::optional<int> clients;
  std::optional<double> requests_per_s;
};

// Limits on a workload, far above real use.
inline constexpr int most_tokens = 16'000'000;
inline constexpr int most_clients = 200'000;
inline constexpr int most_requests = 2'000'000;
inline constexpr double lowest_rate = 1e-4;
inline constexpr double highest_rate = 1e6;

}  // namespace fabricast
