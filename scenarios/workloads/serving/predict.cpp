#include "scenarios/workloads/serving/predict.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scenarios/workloads/serving/summary.hpp"

namespace fabricast {
namespace {

constexpr double requests_per_client = 10;
/// A benchmark seldom ends on a full batch.
constexpr double offline_batches = 3.5;
/// Enough that the start and end of a run hardly lower the capacity that it shows.
constexpr double capacity_batches = 8;
/// Arrivals last this long, within a range of requests for each replica.
constexpr Duration arrival_span = seconds(600);
constexpr double fewest_arrivals = 1000;
constexpr double most_arrivals = 20000;
/// Decode steps are skipped in bulk, but each chunk of a prompt is a step to simulate.
constexpr double most_prefill_steps = 3e7;

MemoryUse memory_use(const ServingSetup& setup, const MemoryPlan& plan) {
  return {.total = plan.total,
          .weights = plan.weights,
          .reserve = plan.reserve,
          .kv_cache = plan.kv_cache,
          .requests = plan.requests * setup.attention_ranks() * setup.replicas};
}

/// Of one attention rank.
double largest_batch(const ServingSetup& setup, const MemoryPlan& memory) {
  return std::min(memory.requests, 1.0 * memory.budgets.sequences * setup.pp);
}

double default_requests(const ServingSetup& setup, const Workload& workload,
                        const MemoryPlan& memory) {
  if (workload.clients) {
    return requests_per_client * *workload.clients;
  }
  if (workload.requests_per_s) {
    const double arrivals = *workload.requests_per_s * in_seconds(arrival_span) / setup.replicas;
    return std::clamp(arrivals, fewest_arrivals, most_arrivals) * setup.replicas;
  }
  return offline_batches * largest_batch(setup, memory) * setup.attention_ranks() * setup.replicas;
}

/// Replicas share clients, or else requests, as evenly as they can, so there are at most two kinds
/// of replica to simulate. The busier kind comes first.
std::vector<ReplicaKind> share_out(const ServingSetup& setup, const Workload& workload,
                                   const MemoryPlan& memory) {
  const int requests = setup.settings.requests.value_or(
      static_cast<int>(std::min<double>(default_requests(setup, workload, memory), most_requests)));
  const int shared = std::min(workload.clients.value_or(requests), requests);
  const int fuller = shared % setup.replicas;
  std::vector<ReplicaKind> kinds;
  for (const auto& [each, replicas] :
       {std::pair{shared / setup.replicas + 1, fuller},
        std::pair{shared / setup.replicas, setup.replicas - fuller}}) {
    if (each == 0 || replicas == 0) {
      continue;
    }
    ReplicaLoad load{.workload = workload,
                     .requests = static_cast<int>(std::lround(1.0 * requests * each / shared)),
                     .ranks = setup.attention_ranks()};
    const bool alike = !workload.requests_per_s && setup.settings.length_spread == 0 &&
                       each % load.ranks == 0 && load.requests % load.ranks == 0;
    const int copies = alike ? load.ranks : 1;
    load.ranks /= copies;
    load.requests /= copies;
    if (workload.clients) {
      load.workload.clients = each / copies;
    }
    kinds.push_back({.load = load, .replicas = replicas, .copies = replicas * copies});
  }
  return kinds;
}

Activity activity_of(const ServingSetup& setup, const std::vector<ReplicaKind>& kinds) {
  const ReplicaLoad& busiest = kinds.front().load;
  const int at_once = busiest.workload.clients.value_or(busiest.requests);
  Activity activity{.replicas = 0, .stages = std::clamp(at_once / busiest.ranks, 1, setup.pp)};
  for (const ReplicaKind& kind : kinds) {
    activity.replicas += kind.replicas;
  }
  return activity;
}

void check_run_size(const ReplicaLoad& load, const Budgets& budgets, int stages) {
  const double steps = 1.0 * load.requests * load.workload.input_tokens / budgets.tokens;
  if (steps * stages > most_prefill_steps) {
    throw InputError(
        fmt::format("{} prompts of {} tokens at {} tokens a step take {:.0f} steps, too many to "
                    "simulate; lower "
                    "serving.requests or raise serving.max_batch_tokens",
                    load.requests, load.workload.input_tokens, budgets.tokens, steps));
  }
}

void run_kinds(const ServingSetup& setup, const MemoryPlan& memory, StepCosts& steps,
               std::span<ReplicaKind> kinds, Trace* trace) {
  std::deque<RequestSource> sources;
  std::vector<ServingWorker> workers;
  workers.reserve(kinds.size());
  for (const ReplicaKind& kind : kinds) {
    sources.emplace_back(setup, kind.load.workload, kind.load.requests);
    workers.emplace_back(setup, memory, steps, sources.back(),
                         WorkerOptions{kind.load.ranks, workers.empty() ? trace : nullptr});
  }
  run_workers(workers);
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    kinds[kind].run = {workers[kind].record(), std::move(sources[kind].requests)};
  }
}

}  // namespace

Predictor::Predictor(const Fabric& fabric)
    : collectives_(std::make_shared<const CollectiveCache>(fabric)),
      parameters_(std::make_shared<const Parameters>(fabric.parameters())) {}

Predictor Predictor::with_parameters(Parameters parameters) const {
  Predictor other = *this;
  other.parameters_ = std::make_shared<const Parameters>(std::move(parameters));
  return other;
}

const Fabric& Predictor::fabric() const { return collectives_->fabric(); }

MemoryUse Predictor::memory(const Deployment& deployment, const Workload& workload) const {
  check_workload(workload);
  const ServingSetup setup = set_up(fabric(), deployment, *parameters_);
  return memory_use(setup, plan_memory(fabric(), setup, workload));
}

Prediction Predictor::predict(const Deployment& deployment, const Workload& workload,
                              Trace* trace) const {
  check_workload(workload);
  const ServingSetup setup = set_up(fabric(), deployment, *parameters_);
  const MemoryPlan memory = plan_memory(fabric(), setup, workload);
  std::vector<ReplicaKind> kinds = share_out(setup, workload, memory);
  check_run_size(kinds.front().load, memory.budgets, setup.pp);

  StepCosts steps(setup, KernelModel(fabric().spec().gpu, *parameters_, setup.costs.kernel_speeds),
                  plan_exchanges(setup, *collectives_, activity_of(setup, kinds)));
  run_kinds(setup, memory, steps, kinds, trace);
  Prediction prediction = summarise(fabric(), setup, steps, kinds);
  if (workload.requests_per_s) {
    const double batch = largest_batch(setup, memory) * setup.attention_ranks();
    ReplicaKind queued{
        {.workload = {workload.input_tokens, workload.output_tokens},
         .requests = static_cast<int>(std::min<double>(capacity_batches * batch, most_requests)),
         .ranks = setup.attention_ranks()}};
    run_kinds(setup, memory, steps, {&queued, 1}, nullptr);
    add_arrivals(fabric(), kinds.front(), queued.run, prediction);
  }
  prediction.memory = memory_use(setup, memory);
  prediction.scheduler.max_batch_tokens = memory.budgets.tokens;
  prediction.scheduler.max_sequences = memory.budgets.sequences;
  return prediction;
}

}  // namespace fabricast
