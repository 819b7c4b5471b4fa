#include "scenarios/workloads/serving/memory.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/error.hpp"
#include "scenarios/workloads/serving/shard.hpp"

namespace fabricast {
namespace {

/// The buffers that are alive at the widest point of a step: in a layer, or in sampling.
Bytes peak_activations(const ServingSetup& setup, const Shard& shard, const Budgets& budgets) {
  double widest = 0;
  for (const Shard::Matrix& matrix : shard.matrices) {
    widest = std::max(widest, matrix.shape.outputs);
  }
  const Model& model = setup.model;
  const double routed = 1.0 * model.experts_per_token * setup.attention_ranks() / setup.ep *
                        (model.hidden + 3.0 * model.expert_intermediate / shard.experts.tp);
  const double per_token = 4.0 * model.hidden + std::max(1.5 * widest, routed);
  return std::max(bf16_size * per_token * budgets.tokens,
                  profile_of(setup.engine).logit_size * model.vocab * budgets.sequences);
}

MemoryPlan plan_with(const GpuPart& gpu, const ServingSetup& setup, const Workload& workload,
                     const EngineCosts& costs, const Budgets& budgets) {
  const Shard shard = shard_of(setup);
  const double length = workload.input_tokens + workload.output_tokens;
  MemoryPlan plan{
      .total = gpu.memory,
      .reserve = gpu.memory * costs.memory_reserve + peak_activations(setup, shard, budgets),
      .cache = {.sliding_layers = shard.sliding_layers,
                .window = static_cast<double>(setup.model.sliding_window)},
      .budgets = budgets};
  // No stage in between has more layers than the first.
  for (const int stage : {0, setup.pp - 1}) {
    const Bytes weights = weight_size(setup, shard, stage);
    const Bytes kv_cache = kv_cache_size(setup, gpu, weights, plan.reserve);
    const Bytes per_token = kv_size(shard) * setup.layers_of(stage);
    if (stage == 0 || kv_cache / per_token < plan.cache.capacity) {
      plan.weights = weights;
      plan.kv_cache = kv_cache;
      plan.cache.capacity = kv_cache / per_token;
      plan.one_request = per_token * plan.cache.taken_by(length, 1);
    }
  }
  const double mean_length = length * (1 - setup.settings.length_spread / 2);
  plan.requests = std::floor(plan.cache.capacity / plan.cache.taken_by(mean_length, 1));
  return plan;
}

/// Budgets may depend on how many requests fit, and that on the budgets' activations, so a plan for
/// a single request comes first.
MemoryPlan plan_for(const GpuPart& gpu, const ServingSetup& setup, const Workload& workload,
                    const EngineCosts& costs) {
  const auto plan_running = [&](double running) {
    return plan_with(gpu, setup, workload, costs, budgets_for(setup, gpu, workload, running));
  };
  const double offered = std::ceil(static_cast<double>(workload.clients.value_or(most_requests)) /
                                   setup.replicas / setup.attention_ranks());
  const MemoryPlan single = plan_running(1);
  // Shorter requests than the mean may turn up together.
  return plan_running(std::min(offered, single.requests * (1 + setup.settings.length_spread)));
}

bool fits(const MemoryPlan& plan) { return plan.one_request <= plan.kv_cache; }

/// The flags of the smallest layout that fits on `available` GPUs.
std::optional<std::string> smallest_layout(const GpuPart& gpu, ServingSetup setup, int available,
                                           const Workload& workload, const EngineCosts& costs) {
  constexpr int most_searched = 256;
  const bool split_experts = setup.ep > 1;
  setup.replicas = 1;
  for (int gpus = 1; gpus <= std::min(available, most_searched); ++gpus) {
    for (setup.pp = 1; setup.pp <= std::min(gpus, setup.model.layers); ++setup.pp) {
      setup.tp = gpus / setup.pp;
      setup.ep = split_experts && setup.tp <= setup.model.experts ? setup.tp : 1;
      const bool usual = available % gpus == 0 || (gpus & (gpus - 1)) == 0;
      if (usual && gpus % setup.pp == 0 && heads_split(setup.model, setup.head_ranks()) &&
          fits(plan_for(gpu, setup, workload, costs))) {
        return fmt::format("--tp {}{}{}", setup.tp,
                           setup.pp > 1 ? fmt::format(" --pp {}", setup.pp) : "",
                           split_experts ? fmt::format(" --ep {}", setup.ep) : "");
      }
    }
  }
  return std::nullopt;
}

std::string advice(const Fabric& fabric, ServingSetup setup, const Workload& workload,
                   const EngineCosts& costs) {
  const GpuPart& gpu = fabric.spec().gpu;
  const auto layout_on = [&](int gpus) {
    return smallest_layout(gpu, setup, gpus, workload, costs);
  };
  if (const auto layout = layout_on(fabric.gpu_count())) {
    return fmt::format("It would fit with {}{}", *layout,
                       setup.replicas > 1 ? " and fewer replicas" : "");
  }
  const DataType asked = setup.weights;
  for (const DataType type : {DataType::fp8, DataType::int4}) {
    setup.weights = type;
    if (const auto layout = layout_on(fabric.gpu_count())) {
      return fmt::format("It would fit with --weights {} {}", data_type_names(type), *layout);
    }
  }
  setup.weights = asked;
  for (int servers = 2 * fabric.spec().cluster.nodes; servers <= 32; servers *= 2) {
    if (const auto layout = layout_on(servers * fabric.spec().gpu_count)) {
      return fmt::format("It would fit with --set cluster.nodes={} {}", servers, *layout);
    }
  }
  return "No layout of these GPUs fits it; try shorter requests, --kv fp8, a higher "
         "serving.memory_fraction or a GPU with more memory";
}

}  // namespace

MemoryPlan plan_memory(const Fabric& fabric, const ServingSetup& setup, const Workload& workload,
                       const EngineCosts& costs) {
  const MemoryPlan plan = plan_for(fabric.spec().gpu, setup, workload, costs);
  if (fits(plan)) {
    return plan;
  }
  const Bytes needed = plan.weights + plan.reserve + plan.one_request;
  const Bytes missing = plan.one_request - plan.kv_cache;
  throw DoesNotFit(fmt::format(
      "{} in {} does not fit at tp {}, pp {}: each {} is {:.1f} GB short. It needs {:.1f} GB "
      "({:.1f} of weights, {:.1f} of buffers and {:.1f} of KV cache for one request), and {} may "
      "use {:.1f} of its {:.1f} GB. {}",
      setup.model.id, data_type_names(setup.weights), setup.tp, setup.pp, fabric.spec().gpu.id,
      std::max(0.1, in_gb(missing)), in_gb(needed), in_gb(plan.weights), in_gb(plan.reserve),
      in_gb(plan.one_request), engine_names(setup.engine.kind), in_gb(needed - missing),
      in_gb(plan.total), advice(fabric, setup, workload, costs)));
}

}  // namespace fabricast
