#include "scenarios/workloads/serving/engine_costs.hpp"

namespace fabricast {

EngineCosts costs_of(const EngineProfile& engine, const Parameters& parameters) {
  const auto get = [&](std::string_view name) { return parameters.get(name, engine.parameters); };
  return {.kernel_speeds = {.gemm_compute = get("engine_gemm_compute"),
                            .experts_compute = get("engine_experts_compute"),
                            .weight_only = get("engine_weight_only"),
                            .gemm_bandwidth = get("engine_gemm_bandwidth"),
                            .experts_bandwidth = get("engine_experts_bandwidth"),
                            .decode_attention = get("engine_decode_attention")},
          .host_step = milliseconds(get("host_step")),
          .host_sequence = microseconds(get("host_sequence")),
          .host_context = microseconds(get("host_context") / 1000),
          .pipeline_relay = get("pipeline_relay"),
          .eager_layer = microseconds(get("eager_layer")),
          .eager_extra = get("eager_extra"),
          .request_delay = milliseconds(get("request_delay")),
          .tokenise = microseconds(get("tokenise")),
          .layer_overhead = microseconds(get("layer_overhead")),
          .experts_overhead = microseconds(get("experts_overhead")),
          .latent_overhead = microseconds(get("latent_overhead")),
          .elementwise_traffic = bytes(get("elementwise_traffic")),
          .sampling_traffic = bytes(get("sampling_traffic")),
          .unfused_share = get("unfused_quantise"),
          .routing_skew = get("routing_skew"),
          .draft_overhead = milliseconds(get("draft_overhead")),
          .runtime_memory = gigabytes(get("runtime_memory")),
          .graph_memory = gigabytes(get("graph_memory"))};
}

}  // namespace fabricast
