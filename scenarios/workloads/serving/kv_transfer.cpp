#include "scenarios/workloads/serving/kv_transfer.hpp"

#include <algorithm>

namespace fabricast {
namespace {

/// Neither side starves, however busy the other keeps a resource.
constexpr double least_share = 0.2;

/// The share of the time in which a worker's collectives keep each resource busy.
std::vector<double> collective_load(const Fabric& fabric, const Member& member, Duration length) {
  std::vector<double> load(fabric.resources().size());
  for (const StepClass& same : member.record.classes) {
    if (same.steps > 0) {
      for (const CollectiveUse& use :
           member.steps->collectives_of(same.tokens / same.steps, same.split.collectives())) {
        for (const Usage& usage : use.result->load) {
          load[usage.resource] += use.bytes * same.steps * usage.weight /
                                  fabric.resources()[usage.resource].capacity / length;
        }
      }
    }
  }
  return load;
}

/// Slows each pool's collectives by what the transfers take of their resources, and takes the
/// collectives' part out of `resources`. Returns whether either matters.
bool contend(const Fabric& fabric, std::vector<Member>& pool, Duration length,
             const std::vector<double>& transfers, std::vector<Resource>& resources) {
  // A collective's load covers all the replicas that run it, so one member's is the pool's.
  const auto busiest =
      std::ranges::max_element(pool, {}, [](const Member& it) { return it.record.busy; });
  const std::vector<double> load = collective_load(fabric, *busiest, length);
  const double peak = std::ranges::max(load);
  double slowdown = 1;
  double overlap = 0;
  for (std::size_t id = 0; id < load.size() && peak > 0; ++id) {
    slowdown = std::max(slowdown, load[id] / peak / std::max(least_share, 1 - transfers[id]));
    resources[id].capacity *= std::max(least_share, 1 - load[id]);
    overlap = std::max(overlap, load[id] * transfers[id]);
  }
  for (const Member& member : pool) {
    member.steps->set_contention(slowdown);
  }
  return overlap > 1e-3;
}

}  // namespace

Bytes transfer_size(const ServingSetup& decode, int prompt_tokens) {
  Bytes size;
  for (std::size_t kind = 0; const LayerShard& layer : decode.shards) {
    CacheUse one_copy = layer.cache;
    one_copy.per_sequence = layer.recurrence ? layer.recurrence->state : layer.cache.per_sequence;
    size += one_copy.of(prompt_tokens, 1) * decode.kind_counts[kind++];
  }
  return size;
}

Route transfer_route(const Fabric& fabric, const Member& from, int from_rank, const Member& to,
                     int to_rank) {
  const int senders = from.setup->head_ranks();
  const int receivers = to.setup->head_ranks();
  const GpuList sending = from.setup->gpus_of(from.replica, 0);
  Route all;
  for (int stage = 0; stage < to.setup->pp; ++stage) {
    const double share = 1.0 * to.setup->stages[stage].layers / to.setup->model.depth();
    const GpuList receiving = to.setup->gpus_of(to.replica, stage);
    for (int gpu = 0; gpu < receivers; ++gpu) {
      // A receiver's heads lie on one sender, or are spread over several.
      const int first = gpu * senders / receivers;
      const int parts = std::max(1, senders / receivers);
      for (int part = first; part < first + parts; ++part) {
        const Route route =
            fabric.route(sending[from_rank * senders + part], receiving[to_rank * receivers + gpu]);
        for (const Usage& usage : route.usage) {
          all.usage.push_back({usage.resource, usage.weight * share / parts});
        }
        all.latency = std::max(all.latency, route.latency);
      }
    }
  }
  return all;
}

void run_with_transfers(const Fabric& fabric, Service& service, const RunOptions& options) {
  std::vector<Resource> resources = fabric.resources();
  const std::vector<double> transfers =
      run_services(fabric, resources, {&service, 1}, {.progress = options.progress});
  const bool prefill_meets = contend(fabric, service.prefill, service.length, transfers, resources);
  const bool decode_meets = contend(fabric, service.decode, service.length, transfers, resources);
  if (prefill_meets || decode_meets) {
    run_services(fabric, resources, {&service, 1}, options);
  } else if (options.trace != nullptr) {
    Service traced = service;
    run_services(fabric, resources, {&traced, 1}, options);
  }
}

}  // namespace fabricast
