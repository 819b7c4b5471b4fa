#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "scenarios/models/model.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

enum class EngineKind { vllm, trtllm, sglang };
inline constexpr EnumNames<EngineKind, 3> engine_names{"engine", {"vllm", "trtllm", "sglang"}};

struct ServingEngine {
  EngineKind kind = EngineKind::vllm;
  /// Empty for the newest modelled.
  std::optional<Version> version;
};
/// "NAME[:VERSION]". Throws an InputError at `place`.
ServingEngine parse_engine(std::string_view text, const std::string& place);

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

/// Where the GPUs' time goes over a run, as shares that sum to one.
struct TimeShares {
  double gemm = 0;
  double attention = 0;
  double collective_latency = 0;
  double collective_bandwidth = 0;
  double bubbles = 0;
  double overhead = 0;
};

struct Prediction {
  /// With `tp` and `gpus` filled in.
  Layout layout;
  double output_tok_s = 0;
  /// Means.
  Duration ttft;
  Duration tpot;
  Duration ttft_p50;
  Duration ttft_p99;
  Duration tpot_p50;
  Duration tpot_p99;
  TimeShares shares;
  double communication_share = 0;
  /// The resource that limits the collectives that take the most time; without collectives, what
  /// limits the GPU.
  std::string bottleneck;
  Warnings warnings;
};

/// An 80% interval.
struct Interval {
  double low = 0;
  double high = 0;
};

/// How far the logarithm of a throughput moves when each independent source of error moves by one
/// standard deviation. Two predictions share the errors that have the same name.
using ErrorTerms = std::map<std::string, double>;
Interval interval_around(double value, const ErrorTerms& terms);
/// The terms of a / b, in which shared errors cancel.
ErrorTerms terms_of_ratio(const ErrorTerms& a, const ErrorTerms& b);
/// The chance that a ratio with these terms is really above one.
double chance_above_one(double ratio, const ErrorTerms& terms);

/// Predicts serving on one fabric, caching its collectives. Safe to share between threads.
class Predictor {
 public:
  explicit Predictor(const Fabric& fabric);
  ~Predictor();

  [[nodiscard]] const Fabric& fabric() const;
  /// Throws DoesNotFit, or an InputError for a layout that the model or fabric cannot take.
  [[nodiscard]] Prediction predict(const Deployment& deployment, const Workload& workload,
                                   Trace* trace = nullptr) const;
  /// The errors of `prediction`, which `predict` gave for the same arguments.
  [[nodiscard]] ErrorTerms error_terms(const Deployment& deployment, const Workload& workload,
                                       const Prediction& prediction) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast
