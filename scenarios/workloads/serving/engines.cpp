#include "scenarios/workloads/serving/engines.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"

namespace fabricast {
namespace {

bool older_than(const ServingEngine& engine, const Version& version) {
  return engine.version && *engine.version < version;
}

/// Empty where the engine ships NCCL's newest modelled version.
std::optional<Version> bundled_nccl(const ServingEngine& engine) {
  struct Bundle {
    EngineKind kind;
    Version before;
    Version nccl;
  };
  static constexpr std::array<Bundle, 6> bundles{{{EngineKind::vllm, {0, 9}, {2, 21}},
                                                  {EngineKind::vllm, {0, 14}, {2, 27}},
                                                  {EngineKind::trtllm, {0, 17}, {2, 22}},
                                                  {EngineKind::trtllm, {1, 2}, {2, 27}},
                                                  {EngineKind::sglang, {0, 4, 7}, {2, 21}},
                                                  {EngineKind::sglang, {0, 5, 6}, {2, 27}}}};
  for (const Bundle& bundle : bundles) {
    if (bundle.kind == engine.kind && older_than(engine, bundle.before)) {
      return bundle.nccl;
    }
  }
  return std::nullopt;
}

Budgets vllm_budgets(const GpuPart& gpu, bool offline) {
  const bool large = gpu.memory >= gib(70) && gpu.compute_capability != 80;
  if (large) {
    return {.tokens = offline ? 16384 : 8192, .sequences = 1024};
  }
  return {.tokens = offline ? 8192 : 2048, .sequences = 256};
}

/// TensorRT-LLM's budgets are meant to be tuned to the workload: an even share of the running
/// requests for each stage, and room for the prompts that replace those that finish in a step.
Budgets trtllm_budgets(const ServingSetup& setup, const Workload& workload, double running) {
  const double sequences = setup.settings.max_sequences.value_or(
      static_cast<int>(std::clamp(std::ceil(running / setup.pp), 1.0, 2048.0)));
  const double input = workload.input_tokens;
  const double prompts = input * std::max(1.0, std::ceil(sequences / workload.output_tokens));
  return {.tokens = static_cast<int>(std::clamp(sequences + prompts, 2048.0, 32768.0)),
          .sequences = static_cast<int>(sequences)};
}

Budgets sglang_budgets(const GpuPart& gpu) {
  return {.tokens = gpu.memory >= gib(70) ? 8192 : 2048, .sequences = 4096};
}

}  // namespace

ServingEngine parse_engine(std::string_view text, const std::string& place) {
  const auto colon = text.find(':');
  const std::string_view name = trim(text.substr(0, colon));
  ServingEngine engine;
  engine.kind = same_name(name, "tensorrt-llm") || same_name(name, "trt-llm")
                    ? EngineKind::trtllm
                    : engine_names.parse(name, place);
  if (colon != std::string_view::npos) {
    engine.version = parse_version(text.substr(colon + 1), place);
  }
  return engine;
}

EngineProfile profile_of(const ServingEngine& engine) {
  if (engine.kind == EngineKind::vllm) {
    const bool early = older_than(engine, {0, 14});
    return {.generation = early ? "vllm-early" : "vllm",
            .overlapped = !early,
            .graphed_prefill_tokens = 512,
            // It measures its peak with a sampler that sorts the logits.
            .logit_size = bytes(32)};
  }
  if (engine.kind == EngineKind::trtllm) {
    const bool early = older_than(engine, {0, 19});
    return {.generation = early ? "trtllm-early" : "trtllm",
            .policy = {.reserves_output = true, .fills_steps = false},
            .overlapped = !early,
            .graphed_parallel_sequences = 128,
            .sends_residual = false,
            .quantises_dispatch = true,
            .dispatches_all_to_all = true};
  }
  return {.generation = "sglang",
          .policy = {.prefill_first = true},
          .overlapped = true,
          .dispatches_all_to_all = true};
}

EngineCosts costs_of(const EngineProfile& engine, const Parameters& parameters) {
  const auto get = [&](std::string_view name) { return parameters.get(name, engine.generation); };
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
          .request_delay = milliseconds(get("request_delay")),
          .tokenise = microseconds(get("tokenise")),
          .layer_overhead = microseconds(get("layer_overhead")),
          .experts_overhead = microseconds(get("experts_overhead")),
          .latent_overhead = microseconds(get("latent_overhead")),
          .elementwise_traffic = bytes(get("elementwise_traffic")),
          .sampling_traffic = bytes(get("sampling_traffic")),
          .unfused_share = get("unfused_quantise"),
          .routing_skew = get("routing_skew"),
          .memory_reserve = get("memory_reserve")};
}

CollectiveSettings collective_settings_for(const ServingSetup& setup, const FabricSpec& fabric) {
  static constexpr std::array libraries{Library::vllm, Library::trtllm, Library::sglang};
  CollectiveSettings settings = fabric.collectives;
  settings.library =
      settings.library.value_or(libraries.at(static_cast<std::size_t>(setup.engine.kind)));
  settings.launch =
      settings.launch.value_or(setup.settings.cuda_graphs ? Launch::graph : Launch::process);
  if (!settings.version) {
    settings.version = bundled_nccl(setup.engine);
  }
  return settings;
}

Budgets budgets_for(const ServingSetup& setup, const GpuPart& gpu, const Workload& workload,
                    double running) {
  Budgets defaults = sglang_budgets(gpu);
  if (setup.engine.kind == EngineKind::vllm) {
    defaults = vllm_budgets(gpu, !workload.clients && !workload.requests_per_s);
  } else if (setup.engine.kind == EngineKind::trtllm) {
    defaults = trtllm_budgets(setup, workload, running);
  }
  const int tokens = setup.settings.max_batch_tokens.value_or(defaults.tokens);
  // Every sequence in a step takes at least one token.
  return {.tokens = tokens,
          .sequences = std::min(setup.settings.max_sequences.value_or(defaults.sequences), tokens)};
}

Bytes kv_cache_size(const ServingSetup& setup, const GpuPart& gpu, Bytes weights, Bytes reserve) {
  const Bytes free = gpu.memory - weights - reserve;
  const double fraction = setup.settings.memory_fraction.value_or(0.9);
  switch (setup.engine.kind) {
    case EngineKind::trtllm:
      return free > Bytes() ? free * fraction : free;
    case EngineKind::sglang:
      return std::min(free, gpu.memory * fraction - weights);
    case EngineKind::vllm:
      break;
  }
  return gpu.memory * fraction - weights - reserve;
}

}  // namespace fabricast
