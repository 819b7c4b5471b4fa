#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "collectives/mechanism.hpp"
#include "scenarios/workloads/serving/deployment.hpp"
#include "topologies/catalog/error_terms.hpp"
#include "topologies/graph/fabric.hpp"

namespace fabricast {

/// Where the GPUs' time goes over a run, as shares that sum to one.
struct TimeShares {
  double gemm = 0;
  double attention = 0;
  double collective_latency = 0;
  double collective_bandwidth = 0;
  double bubbles = 0;
  double overhead = 0;
};

/// The memory of the GPU that can cache the fewest tokens.
struct MemoryUse {
  Bytes total;
  Bytes weights;
  /// The CUDA context, graphs, library buffers and a step's activations.
  Bytes reserve;
  Bytes kv_cache;
  /// How many requests the whole deployment can hold to their last token.
  double requests = 0;
};

/// What the layers of one kind take.
struct LayerKindUse {
  std::string name;
  double layers = 0;
  /// On the GPU of MemoryUse: their weights, and their part of one whole request's KV cache.
  Bytes weights;
  Bytes request_cache;
  /// Their kernels' share of the time.
  double time_share = 0;
};

/// What the scheduler of the slowest replica did.
struct SchedulerReport {
  int max_batch_tokens = 0;
  int max_sequences = 0;
  /// Of the whole deployment.
  int requests = 0;
  /// A stage's busy and idle time for each step, and the tokens of a step on one attention rank.
  Duration mean_step;
  double mean_step_tokens = 0;
  int evictions = 0;
  /// Whether a request had to wait for room in the KV cache.
  bool cache_was_full = false;
};

/// Shares of the run's time that hang on each uncertain thing.
struct Exposure {
  double gpu_arithmetic = 0;
  double gpu_memory = 0;
  /// Collective time by what limits it.
  std::map<Bottleneck, double> bottlenecks;
  MechanismShares mechanisms;
};

/// What speculation, context parallelism, a power limit and separate prefill did.
struct FeatureReport {
  /// Of the busiest decode worker's time.
  double drafting_share = 0;
  double context_parallel_share = 0;
  double throttled_share = 0;
  double acceptance_length = 1;
  /// The share of the run in which the busiest worker of each kind had a step in flight.
  double decode_busy = 0;
  std::optional<double> prefill_busy;
  /// The mean time from the end of prefill until the KV cache has arrived.
  Duration kv_transfer;
};

/// A run under arrivals, in output tokens/s.
struct ArrivalLoad {
  double offered = 0;
  /// What the same scheduler serves from a full queue.
  double capacity = 0;
  /// The share of the run that follows the last arrival.
  double drain = 0;
};

struct Prediction {
  /// With `tp` and `gpus` filled in.
  Layout layout;
  GpuList prefill_gpus;
  double output_tok_s = 0;
  /// Means.
  Duration ttft;
  Duration tpot;
  Duration ttft_p50;
  Duration ttft_p99;
  Duration tpot_p50;
  Duration tpot_p99;
  /// The share of requests within the settings' latency limits, if there are any.
  std::optional<double> within_limits;
  /// The share of prompt tokens that needed no prefill.
  double prefix_hit_rate = 0;
  /// The mean draw of all its GPUs together.
  Power power;
  FeatureReport features;
  TimeShares shares;
  double communication_share = 0;
  /// The resource that limits the collectives that take the most time; where they take under 1%,
  /// what limits the GPU.
  Bottleneck bottleneck;
  MemoryUse memory;
  std::vector<LayerKindUse> layer_kinds;
  SchedulerReport scheduler;
  Exposure exposure;
  std::optional<ArrivalLoad> arrivals;
  Warnings warnings;

  [[nodiscard]] std::size_t gpu_count() const { return layout.gpus.size() + prefill_gpus.size(); }
};

/// Of its throughput, which cannot pass the load that is offered.
Interval interval_of(const Prediction& prediction, const ErrorTerms& terms);
/// Set by a calibration on this deployment's benchmark, to the share of its error that is left.
std::string calibrated_error_key(const Deployment& deployment);

class CollectiveCache;

/// Predicts serving on one fabric, caching its collectives. Cheap to copy, and safe to share
/// between threads.
class Predictor {
 public:
  explicit Predictor(const Fabric& fabric);
  /// With other parameters for kernels and engines, and the same collectives.
  [[nodiscard]] Predictor with_parameters(Parameters parameters) const;

  [[nodiscard]] const Fabric& fabric() const;
  /// Throws DoesNotFit, or an InputError for a layout that the model or fabric cannot take.
  [[nodiscard]] Prediction predict(const Deployment& deployment, const Workload& workload,
                                   Trace* trace = nullptr, const Progress& progress = {}) const;
  /// Throws as `predict` does, and takes microseconds.
  [[nodiscard]] MemoryUse memory(const Deployment& deployment, const Workload& workload) const;
  /// The errors of `prediction`, which `predict` gave for the same arguments.
  [[nodiscard]] ErrorTerms error_terms(const Deployment& deployment, const Workload& workload,
                                       const Prediction& prediction) const;
  [[nodiscard]] ErrorSources error_sources(const Deployment& deployment, const Workload& workload,
                                           const Prediction& prediction) const;

 private:
  std::shared_ptr<const CollectiveCache> collectives_;
  std::shared_ptr<const Parameters> parameters_;
  GpuList by_wiring_;
};

}  // namespace fabricast
