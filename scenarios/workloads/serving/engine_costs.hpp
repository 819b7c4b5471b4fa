#pragma once

#include "scenarios/workloads/kernels/kernel_model.hpp"
#include "scenarios/workloads/serving/engines.hpp"

namespace fabricast {

/// An engine's fitted figures; parameters.toml explains each.
struct EngineCosts {
  KernelSpeeds kernel_speeds;
  Duration host_step;
  Duration host_sequence;
  Duration host_context;
  double pipeline_relay = 0;
  Duration eager_layer;
  double eager_extra = 0;
  Duration request_delay;
  Duration tokenise;
  Duration layer_overhead;
  Duration experts_overhead;
  Duration latent_overhead;
  Bytes elementwise_traffic;
  Bytes sampling_traffic;
  double unfused_share = 0;
  double routing_skew = 0;
  Duration draft_overhead;
  Bytes runtime_memory;
  Bytes graph_memory;
};
EngineCosts costs_of(const EngineProfile& engine, const Parameters& parameters);

}  // namespace fabricast
