#include "scenarios/workloads/serving/summary.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/statistics.hpp"

namespace fabricast {
namespace {

double tokens_of(const Service& service) {
  double tokens = 0;
  for (const ServedRequest& request : service.requests) {
    tokens += request.output;
  }
  return tokens;
}

const Member& busiest_of(const std::vector<Member>& members) {
  return *std::ranges::max_element(members, {}, [](const Member& it) { return it.record.busy; });
}

void add_throughput_and_latency(const std::vector<Service>& services, Prediction& prediction) {
  const ServingSettings& settings = services.front().decode.front().setup->settings;
  int common = 0;
  for (const Service& service : services) {
    common = std::gcd(common, service.copies);
  }
  std::vector<double> all_ttft;
  std::vector<double> all_tpot;
  double weights = 0;
  double within_limits = 0;
  double cached = 0;
  double input = 0;
  for (const Service& service : services) {
    std::vector<double> ttft;
    std::vector<double> tpot;
    for (const ServedRequest& request : service.requests) {
      const Duration first = request.first_token - request.sent;
      const Duration each =
          (request.last_token - request.first_token) / std::max(1, request.output - 1);
      ttft.push_back(in_seconds(first));
      if (request.output > 1) {
        tpot.push_back(in_seconds(each));
      }
      within_limits += first <= settings.ttft_limit.value_or(forever) &&
                               each <= settings.tpot_limit.value_or(forever)
                           ? service.copies
                           : 0;
      cached += 1.0 * request.cached * service.copies;
      input += 1.0 * request.input * service.copies;
    }
    for (int copy = 0; copy < service.copies / common; ++copy) {
      all_ttft.insert(all_ttft.end(), ttft.begin(), ttft.end());
      all_tpot.insert(all_tpot.end(), tpot.begin(), tpot.end());
    }
    // A replica with fewer clients answers each more often, so it counts by its rate of requests.
    const double weight = 1.0 * service.count * service.copies / in_seconds(service.length);
    weights += weight;
    prediction.ttft += seconds(mean(ttft)) * weight;
    prediction.tpot += seconds(mean(tpot)) * weight;
    prediction.output_tok_s += tokens_of(service) * service.copies / in_seconds(service.length);
    prediction.scheduler.requests += service.count * service.copies;
  }
  prediction.ttft = prediction.ttft / weights;
  prediction.ttft_p50 = seconds(median(all_ttft));
  prediction.ttft_p99 = seconds(quantile(all_ttft, 0.99));
  prediction.tpot = prediction.tpot / weights;
  prediction.tpot_p50 = seconds(median(all_tpot));
  prediction.tpot_p99 = seconds(quantile(all_tpot, 0.99));
  prediction.prefix_hit_rate = cached / input;
  if (settings.ttft_limit || settings.tpot_limit) {
    prediction.within_limits = within_limits / prediction.scheduler.requests;
  }
}

void add_power(const std::vector<Service>& services, Prediction& prediction) {
  const Member& first = services.front().decode.front();
  prediction.power = first.steps->idle_power() * static_cast<double>(prediction.gpu_count());
  for (const Service& service : services) {
    for (const std::vector<Member>* pool : {&service.decode, &service.prefill}) {
      for (const Member& member : *pool) {
        const double gpus = 1.0 * member.ranks * member.setup->head_ranks() * service.copies;
        prediction.power += watts(member.record.details.energy * gpus / in_seconds(service.length));
      }
    }
  }
}

void add_features(const Service& service, const Member& member, Prediction& prediction) {
  const ServingSetup& setup = *member.setup;
  const StepDetails& details = member.record.details;
  const Duration available = member.record.busy * setup.pp;
  prediction.features = {.drafting_share = details.drafting / available,
                         .context_parallel_share = details.context_parallel / available,
                         .throttled_share = details.throttled / available,
                         .acceptance_length = setup.yield,
                         .decode_busy = member.record.busy / service.length};
  if (setup.prefill) {
    prediction.prefill_gpus = setup.prefill->gpus;
    prediction.features.prefill_busy = busiest_of(service.prefill).record.busy / service.length;
    prediction.features.kv_transfer = service.transferring / service.count;
  }
}

void add_time_shares(const ServingSetup& setup, const WorkerRecord& run, Prediction& prediction) {
  StepClass all;
  for (const StepClass& same : run.classes) {
    all.steps += same.steps;
    all.tokens += same.tokens;
    all.split.add(same.split, 1);
  }
  const Duration available = run.busy * setup.pp;
  prediction.shares = {
      .gemm = all.split.gemm / available,
      .attention = all.split.attention / available,
      .collective_latency = all.split.collective_latency / available,
      .collective_bandwidth = all.split.collective_bandwidth / available,
      .bubbles = setup.pp > 1 ? std::max(0.0, 1 - all.split.total() / available) : 0,
      .overhead = all.split.overhead / available};
  // A stage that waits does so for the others' work, collectives included.
  prediction.communication_share = all.split.collectives() / all.split.total();
  prediction.scheduler.mean_step = run.busy / all.steps;
  prediction.scheduler.mean_step_tokens = all.tokens / all.steps;
  prediction.scheduler.evictions = run.evictions;
  prediction.scheduler.cache_was_full = run.cache_was_full;
}

void add_exposure(const StepCosts& steps, const WorkerRecord& run, Prediction& prediction) {
  Duration total;
  for (const StepClass& same : run.classes) {
    total += same.split.total();
  }
  Exposure& exposure = prediction.exposure;
  for (const StepClass& same : run.classes) {
    if (same.steps == 0) {
      continue;
    }
    const double tokens = same.tokens / same.steps;
    const double kernels = (same.split.gemm + same.split.attention) / total;
    const double arithmetic =
        (same.split.gemm * steps.arithmetic_share(tokens) + same.prefill_attention) / total;
    exposure.gpu_arithmetic += arithmetic;
    exposure.gpu_memory += kernels - arithmetic;
    for (const CollectiveUse& use : steps.collectives_of(tokens, same.split.collectives())) {
      exposure.bottlenecks[use.result->bottleneck] += use.time / total;
      exposure.mechanisms[use.result->mechanism] += use.time / total;
      prediction.warnings.add(use.result->warnings);
    }
  }
}

void add_memory(const Member& member, const Workload& workload, Prediction& prediction) {
  const ServingSetup& setup = *member.setup;
  const MemoryPlan& memory = *member.memory;
  prediction.memory = memory_use(setup, memory);
  prediction.scheduler.max_batch_tokens = memory.budgets.tokens;
  prediction.scheduler.max_sequences = memory.budgets.sequences;
  const double length = workload.input_tokens + workload.output_tokens;
  for (std::size_t kind = 0; kind < setup.shards.size(); ++kind) {
    const double held = setup.stages[memory.stage].kind_counts[kind];
    prediction.layer_kinds.push_back(
        {.name = setup.model.kinds[kind]->name,
         .layers = setup.kind_counts[kind],
         .weights = setup.shards[kind].weight_size() * held,
         .request_cache = setup.shards[kind].cache.of(length, 1) * held,
         .time_share = member.record.details.kinds[kind] / (member.record.busy * setup.pp)});
  }
}

Bottleneck bottleneck_of(const Prediction& prediction) {
  const Exposure& exposure = prediction.exposure;
  if (prediction.communication_share >= 0.01 && !exposure.bottlenecks.empty()) {
    const auto share = [](const auto& entry) { return entry.second; };
    return std::ranges::max_element(exposure.bottlenecks, {}, share)->first;
  }
  if (prediction.shares.overhead > std::max(exposure.gpu_arithmetic, exposure.gpu_memory)) {
    return {Bottleneck::Kind::engine_overhead};
  }
  return {exposure.gpu_arithmetic > exposure.gpu_memory ? Bottleneck::Kind::gpu_compute
                                                        : Bottleneck::Kind::gpu_memory};
}

}  // namespace

MemoryUse memory_use(const ServingSetup& setup, const MemoryPlan& plan) {
  return {.total = plan.total,
          .weights = plan.weights,
          .reserve = plan.reserve,
          .kv_cache = plan.kv_cache,
          .requests = plan.requests * setup.attention_ranks() * setup.replicas};
}

Prediction summarise(const std::vector<Service>& services) {
  const Service& slowest = services.front();
  const Member& busiest = busiest_of(slowest.decode);
  const ServingSetup& setup = *busiest.setup;
  Prediction prediction;
  prediction.layout = {setup.tp, setup.pp, setup.ep, setup.replicas, setup.gpus};
  add_throughput_and_latency(services, prediction);
  add_features(slowest, busiest, prediction);
  add_power(services, prediction);
  add_time_shares(setup, busiest.record, prediction);
  add_exposure(*busiest.steps, busiest.record, prediction);
  add_memory(busiest, slowest.workload, prediction);
  prediction.bottleneck = bottleneck_of(prediction);
  return prediction;
}

void add_arrivals(const Fabric& fabric, const Service& slowest, const Service& flat_out,
                  Prediction& prediction) {
  const std::vector<ServedRequest>& requests = slowest.requests;
  const Duration arriving = requests.back().sent;
  if (arriving == Duration() && !slowest.workload.requests_per_s) {
    return;
  }
  const double rate =
      slowest.workload.requests_per_s.value_or(slowest.count / in_seconds(arriving));
  const double services =
      1.0 * prediction.layout.replicas / static_cast<double>(slowest.decode.size());
  const ArrivalLoad& load = prediction.arrivals.emplace(
      ArrivalLoad{.offered = rate * tokens_of(slowest) / slowest.count,
                  .capacity = services * tokens_of(flat_out) / in_seconds(flat_out.length),
                  .drain = 1 - arriving / slowest.length});
  // Medians of a tenth of the run, since one long prompt waits long by itself.
  const std::ptrdiff_t tenth = (std::ssize(requests) + 9) / 10;
  const auto usual_wait = [&](const auto& first) {
    std::vector<double> waits(tenth);
    std::transform(first, first + tenth, waits.begin(),
                   [](const ServedRequest& it) { return in_seconds(it.first_token - it.sent); });
    return seconds(median(waits));
  };
  const bool queue_grew =
      usual_wait(requests.rbegin()) - usual_wait(requests.begin()) > arriving * 0.03;
  if (requests.size() > 1 &&
      (queue_grew || load.offered > 1.03 * std::max(load.capacity, prediction.output_tok_s))) {
    prediction.warnings.add(fmt::format(
        "{:.4g} requests/s is more than this deployment serves on {}, so its queue and TTFT grow "
        "for as long as the run lasts",
        rate, fabric.spec().id));
  }
}

}  // namespace fabricast
