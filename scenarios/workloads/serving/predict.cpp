#include "scenarios/workloads/serving/predict.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scenarios/workloads/serving/caveats.hpp"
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

/// The load of each replica that has any. They share clients, or else requests, as evenly as they
/// can.
std::vector<ReplicaLoad> share_out(const ServingSetup& setup, const Workload& workload,
                                   const MemoryPlan& memory) {
  const int requests = setup.settings.requests.value_or(
      static_cast<int>(std::min<double>(default_requests(setup, workload, memory), most_requests)));
  const int shared = std::min(workload.clients.value_or(requests), requests);
  std::vector<ReplicaLoad> loads;
  for (int replica = 0; replica < std::min(setup.replicas, shared); ++replica) {
    const int each = shared / setup.replicas + (replica < shared % setup.replicas ? 1 : 0);
    ReplicaLoad& load = loads.emplace_back(
        ReplicaLoad{.workload = workload,
                    .requests = static_cast<int>(std::lround(1.0 * requests * each / shared)),
                    .ranks = setup.attention_ranks()});
    const bool alike = !workload.requests_per_s && setup.settings.length_spread == 0 &&
                       setup.settings.length_variation == 0 && each % load.ranks == 0 &&
                       load.requests % load.ranks == 0;
    const int copies = alike ? load.ranks : 1;
    load.ranks /= copies;
    load.requests /= copies;
    if (workload.clients) {
      load.workload.clients = each / copies;
    }
  }
  return loads;
}

/// Folds replicas that would do the same into one.
std::vector<ReplicaKind> kinds_of(const ServingSetup& setup, const CollectiveCache& collectives,
                                  const std::vector<ReplicaLoad>& loads, const Budgets& budgets) {
  const ReplicaLoad& busiest = loads.front();
  const int at_once = busiest.workload.clients.value_or(busiest.requests) / busiest.ranks;
  ExchangePlanner planner(setup, collectives,
                          {static_cast<int>(loads.size()), std::clamp(at_once, 1, setup.pp)});
  const double tokens = std::min(budgets.tokens, busiest.workload.input_tokens);
  std::vector<ReplicaKind> kinds;
  for (int replica = 0; const ReplicaLoad& load : loads) {
    std::vector<StageExchanges> exchanges = planner.of_replica(replica++);
    auto kind = std::ranges::find_if(kinds, [&](const ReplicaKind& known) {
      return known.load.requests == load.requests && known.load.ranks == load.ranks &&
             known.load.workload.clients == load.workload.clients &&
             take_as_long(known.exchanges, exchanges, tokens);
    });
    if (kind == kinds.end()) {
      kind = kinds.insert(kind, {.load = load, .copies = 0, .exchanges = std::move(exchanges)});
    }
    kind->copies += setup.attention_ranks() / load.ranks;
  }
  return kinds;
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

void run_kinds(const ServingSetup& setup, const MemoryPlan& memory, std::span<ReplicaKind> kinds,
               Trace* trace) {
  std::deque<RequestSource> sources;
  std::vector<ServingWorker> workers;
  workers.reserve(kinds.size());
  for (const ReplicaKind& kind : kinds) {
    sources.emplace_back(setup, kind.load.workload, kind.load.requests);
    workers.emplace_back(setup, memory, *kind.steps, sources.back(),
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
      parameters_(std::make_shared<const Parameters>(fabric.parameters())),
      by_wiring_(gpus_by_wiring(fabric)) {}

Predictor Predictor::with_parameters(Parameters parameters) const {
  Predictor other = *this;
  other.parameters_ = std::make_shared<const Parameters>(std::move(parameters));
  return other;
}

const Fabric& Predictor::fabric() const { return collectives_->fabric(); }

MemoryUse Predictor::memory(const Deployment& deployment, const Workload& workload) const {
  check_workload(workload);
  const ServingSetup setup = set_up(fabric(), deployment, *parameters_, by_wiring_);
  return memory_use(setup, plan_memory(fabric(), setup, workload));
}

Prediction Predictor::predict(const Deployment& deployment, const Workload& workload,
                              Trace* trace) const {
  check_workload(workload);
  const ServingSetup setup = set_up(fabric(), deployment, *parameters_, by_wiring_);
  const MemoryPlan memory = plan_memory(fabric(), setup, workload);
  const std::vector<ReplicaLoad> loads = share_out(setup, workload, memory);
  check_run_size(loads.front(), memory.budgets, setup.pp);

  const KernelModel kernels(fabric().spec().gpu, *parameters_, setup.costs.kernel_speeds);
  std::vector<ReplicaKind> kinds = kinds_of(setup, *collectives_, loads, memory.budgets);
  for (ReplicaKind& kind : kinds) {
    kind.steps = std::make_shared<StepCosts>(setup, memory.budgets, kernels, kind.exchanges);
  }
  run_kinds(setup, memory, kinds, trace);
  std::iter_swap(kinds.begin(),
                 std::ranges::max_element(kinds, {}, [](auto& kind) { return kind.run.busy; }));
  Prediction prediction = summarise(fabric(), setup, memory, kinds);
  if (workload.requests_per_s) {
    const double batch = largest_batch(setup, memory) * setup.attention_ranks();
    ReplicaKind queued{
        {.workload = {workload.input_tokens, workload.output_tokens},
         .requests = static_cast<int>(std::min<double>(capacity_batches * batch, most_requests)),
         .ranks = setup.attention_ranks()}};
    queued.steps = kinds.front().steps;
    run_kinds(setup, memory, {&queued, 1}, nullptr);
    add_arrivals(fabric(), kinds.front(), queued.run, prediction);
  }
  add_serving_caveats(fabric(), setup, workload, prediction);
  return prediction;
}

}  // namespace fabricast
