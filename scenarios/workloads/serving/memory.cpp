#include "scenarios/workloads/serving/memory.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/error.hpp"

namespace fabricast {
namespace {

Bytes graph_memory(const ServingSetup& setup) {
  return setup.settings.cuda_graphs ? setup.costs.graph_memory : Bytes();
}

/// What the engine leaves for the KV cache on a GPU; negative if that is nothing.
Bytes kv_cache_size(const ServingSetup& setup, const GpuPart& gpu, const MemoryPlan& plan) {
  const Bytes weights = plan.weights;
  const Bytes free = gpu.memory - weights - plan.reserve;
  const double fraction = memory_fraction_for(setup, gpu, plan.budgets);
  switch (setup.profile->memory_rule) {
    case MemoryRule::free:
      return free > Bytes() ? free * fraction : free;
    case MemoryRule::fixed:
      return std::min(free, gpu.memory * fraction - weights);
    case MemoryRule::total:
      break;
  }
  // The engine measures what it uses after the CUDA context is made.
  constexpr Bytes cuda_context = gigabytes(0.5);
  const Bytes uncounted =
      cuda_context + (setup.profile->counts_graph_memory ? Bytes() : graph_memory(setup));
  return std::min(free, gpu.memory * fraction - weights - plan.reserve + uncounted);
}

/// The buffers that are alive at the widest point of a step: in a layer, or in sampling.
Bytes peak_activations(const ServingSetup& setup, const Budgets& budgets) {
  double widest = 0;
  for (const LayerShard& layer : setup.shards) {
    for (const Gemm& matrix : layer.matrices) {
      widest = std::max(widest, 1.5 * matrix.outputs);
    }
    if (const std::optional<ExpertLayer>& experts = layer.experts) {
      const double rows = 1.0 * experts->experts_per_token * setup.attention_ranks() / setup.ep;
      widest =
          std::max(widest, rows * (experts->hidden + 3.0 * experts->intermediate / experts->tp));
    }
  }
  return std::max(bf16_size * (4.0 * setup.model.hidden * setup.model.residual_streams + widest) *
                      budgets.tokens,
                  setup.profile->logit_size * setup.model.vocab * budgets.sequences);
}

void add_layers(const ServingSetup& setup, int stage, MemoryPlan& plan) {
  for (std::size_t kind = 0; const LayerShard& layer : setup.shards) {
    const double count = setup.stages[stage].kind_counts[kind++];
    plan.weights += layer.weight_size() * count;
    plan.cache.add(layer.cache, count);
  }
}

/// MTP shares the target's embedding and output head.
void add_drafter(const ServingSetup& drafter, MemoryPlan& plan) {
  const Model& model = drafter.model;
  const double tables = drafter.settings.speculation == Speculation::mtp ? 0
                        : model.tied_embeddings                          ? 1
                                                                         : 2;
  plan.weights += bf16_size * model.vocab * model.hidden * tables / drafter.head_ranks();
  add_layers(drafter, 0, plan);
}

int prefix_block(const ServingSetup& setup) {
  const EngineProfile& engine = *setup.profile;
  const bool recurrent = std::ranges::any_of(
      setup.shards, [](const LayerShard& it) { return it.recurrence.has_value(); });
  if (!setup.settings.prefix_caching || (recurrent && !engine.caches_recurrent)) {
    return 0;
  }
  if (!recurrent) {
    return engine.cache_block;
  }
  // Recurrent layers resume only from a saved state.
  double state = 1;
  double token = 1;
  for (const LayerShard& layer : setup.shards) {
    state = std::max(state, layer.recurrence ? in_bytes(layer.recurrence->state) : 0);
    token = std::max(token, in_bytes(layer.cache.per_token));
  }
  return engine.state_interval > 0
             ? engine.state_interval
             : static_cast<int>(std::min<double>(most_tokens, std::ceil(state / token)));
}

MemoryPlan plan_stage(const GpuPart& gpu, const ServingSetup& setup, int stage,
                      const Workload& workload, MemoryPlan plan) {
  const Model& model = setup.model;
  const bool embeds = stage == 0;
  const bool has_head = stage == setup.pp - 1 && !(embeds && model.tied_embeddings);
  const Bytes table = bf16_size * model.vocab * model.hidden;
  plan.stage = stage;
  plan.weights =
      (table + bf16_size * model.extra_embeddings) * (embeds ? 1 : 0) / setup.head_ranks() +
      table * (has_head ? 1 : 0) / setup.dense_ranks();
  add_layers(setup, stage, plan);
  if (setup.drafter && stage == setup.pp - 1) {
    add_drafter(*setup.drafter, plan);
  }
  plan.kv_cache = kv_cache_size(setup, gpu, plan);
  plan.one_request = plan.cache.of(workload.longest(), 1);
  const double mean =
      (workload.input_tokens + workload.output_tokens) * (1 - setup.settings.length_spread / 2);
  const Bytes shared =
      plan.cache.per_token *
      (plan.prefix_block > 0 ? std::min(setup.settings.cached_prefix, workload.input_tokens - 1)
                             : 0);
  // A stage may have no layer with a cache.
  plan.requests = (plan.kv_cache - shared) / std::max(bytes(1), plan.cache.of(mean, 1) - shared);
  return plan;
}

MemoryPlan plan_with(const GpuPart& gpu, const ServingSetup& setup, const Workload& workload,
                     const Budgets& budgets) {
  const MemoryPlan shared{.total = gpu.memory,
                          .reserve = setup.costs.runtime_memory + graph_memory(setup) +
                                     peak_activations(setup, budgets),
                          .budgets = budgets,
                          .prefix_block = prefix_block(setup)};
  MemoryPlan tightest = plan_stage(gpu, setup, 0, workload, shared);
  for (int stage = 1; stage < setup.pp; ++stage) {
    const MemoryPlan plan = plan_stage(gpu, setup, stage, workload, shared);
    tightest = plan.requests < tightest.requests ? plan : tightest;
  }
  tightest.requests = std::floor(tightest.requests);
  return tightest;
}

/// Budgets may depend on how many requests fit, and that on the budgets' activations, so a plan for
/// a single request comes first.
MemoryPlan plan_for(const GpuPart& gpu, const ServingSetup& setup, const Workload& workload) {
  const auto plan_running = [&](double running, double cached_tokens) {
    return plan_with(gpu, setup, workload,
                     budgets_for(setup, gpu, workload, running, cached_tokens));
  };
  const double offered = std::ceil(static_cast<double>(workload.clients.value_or(most_requests)) /
                                   setup.replicas / setup.attention_ranks());
  const MemoryPlan single = plan_running(1, 0);
  // Shorter requests than the mean may turn up together.
  return plan_running(std::min(offered, single.requests * (1 + setup.settings.length_spread)),
                      single.requests * (workload.input_tokens + workload.output_tokens));
}

bool fits(const MemoryPlan& plan) { return plan.one_request <= plan.kv_cache; }

/// The flags of the smallest layout that fits on `available` GPUs.
std::optional<std::string> smallest_layout(const GpuPart& gpu, ServingSetup setup, int available,
                                           const Workload& workload) {
  constexpr int most_searched = 256;
  const bool split_experts = setup.ep > 1;
  setup.settings.attention_tp = 1;
  setup.settings.dcp = 1;
  setup.replicas = 1;
  for (int gpus = 1; gpus <= std::min(available, most_searched); ++gpus) {
    for (setup.pp = 1; setup.pp <= std::min(gpus, setup.model.depth()); ++setup.pp) {
      setup.tp = gpus / setup.pp;
      setup.ep = split_experts && setup.tp <= setup.model.experts() ? setup.tp : 1;
      const bool usual = available % gpus == 0 || (gpus & (gpus - 1)) == 0;
      if (!usual || gpus % setup.pp != 0 || !setup.model.splits(setup.head_ranks())) {
        continue;
      }
      setup.divide_model();
      if (fits(plan_for(gpu, setup, workload)) &&
          keeps_blocks_whole(setup.model, setup.sharding())) {
        return fmt::format("--tp {}{}{}", setup.tp,
                           setup.pp > 1 ? fmt::format(" --pp {}", setup.pp) : "",
                           split_experts ? fmt::format(" --ep {}", setup.ep) : "");
      }
    }
  }
  return std::nullopt;
}

std::string advice(const Fabric& fabric, ServingSetup setup, const Workload& workload) {
  const GpuPart& gpu = fabric.spec().gpu;
  const auto layout_on = [&](int gpus) { return smallest_layout(gpu, setup, gpus, workload); };
  if (const auto layout = layout_on(fabric.gpu_count())) {
    return fmt::format("It would fit with {}{}", *layout,
                       setup.replicas > 1 ? " and fewer replicas" : "");
  }
  const DataType asked = setup.weights;
  for (const DataType type : {DataType::fp8, DataType::int4}) {
    setup.weights = type;
    setup.divide_model();
    if (fits(plan_for(gpu, setup, workload))) {
      return fmt::format("It would fit with --weights {}", data_type_names(type));
    }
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

MemoryPlan plan_memory(const Fabric& fabric, const ServingSetup& setup, const Workload& workload) {
  const MemoryPlan plan = plan_for(fabric.spec().gpu, setup, workload);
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
      in_gb(plan.one_request), setup.engine.name, in_gb(needed - missing), in_gb(plan.total),
      advice(fabric, setup, workload)));
}

}  // namespace fabricast
