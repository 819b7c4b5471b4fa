#pragma once

#include <string>

#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "scenarios/workloads/serving/setup.hpp"

// All that differs between vLLM, TensorRT-LLM and SGLang, and between their versions.
namespace fabricast {

/// What a step of one scheduler may hold.
struct Budgets {
  int tokens = 0;
  int sequences = 0;
};

struct SchedulerPolicy {
  /// Whether a request waits until its whole output has room, so that none is ever evicted.
  bool reserves_output = false;
  /// Whether waiting prompts run in steps of their own, while decoding pauses.
  bool prefill_first = false;
  /// Whether a prompt is cut to fill a step, and not only when no step could hold it.
  bool fills_steps = true;
};

/// How one generation of an engine behaves.
struct EngineProfile {
  /// Names its fitted parameters.
  std::string generation;
  SchedulerPolicy policy;
  /// Whether the CPU prepares the next step while the GPU runs this one, outside a pipeline.
  bool overlapped = false;
  /// The largest step with prompt tokens that still replays from CUDA graphs.
  int graphed_prefill_tokens = 0;
  /// The most sequences per rank that do so under attention data parallelism.
  int graphed_parallel_sequences = most_clients;
  /// What it sets aside to sample, for each sequence and vocabulary entry.
  Bytes logit_size = bytes(4);
  /// Whether a pipeline passes on the residual beside the hidden state.
  bool sends_residual = true;
  /// Whether tokens are quantised before they travel to their experts.
  bool quantises_dispatch = false;
  /// Whether they travel by all-to-all where that moves less than gathering them everywhere.
  bool dispatches_all_to_all = false;
};
EngineProfile profile_of(const ServingEngine& engine);

/// An engine's fitted figures; parameters.toml explains each.
struct EngineCosts {
  KernelSpeeds kernel_speeds;
  Duration host_step;
  Duration host_sequence;
  Duration host_context;
  double pipeline_relay = 0;
  Duration eager_layer;
  Duration request_delay;
  Duration tokenise;
  Duration layer_overhead;
  Duration experts_overhead;
  Duration latent_overhead;
  Bytes elementwise_traffic;
  Bytes sampling_traffic;
  double unfused_share = 0;
  double routing_skew = 0;
  double memory_reserve = 0;
};
EngineCosts costs_of(const EngineProfile& engine, const Parameters& parameters);

/// The fabric's settings, with the engine's library, NCCL version and launch mode as defaults.
CollectiveSettings collective_settings_for(const ServingSetup& setup, const FabricSpec& fabric);

/// The user's budgets, or the engine's. `running` is how many requests one attention rank can
/// expect to hold at once.
Budgets budgets_for(const ServingSetup& setup, const GpuPart& gpu, const Workload& workload,
                    double running);

/// What the engine leaves for the KV cache on a GPU; negative if that is nothing. `reserve` is
/// what it needs beside weights and cache.
Bytes kv_cache_size(const ServingSetup& setup, const GpuPart& gpu, Bytes weights, Bytes reserve);

}  // namespace fabricast
