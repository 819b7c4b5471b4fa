#include "scenarios/serving/summary.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/statistics.hpp"

namespace fabricast {
namespace {

void add_throughput_and_latency(const std::vector<ReplicaKind>& kinds, Prediction& prediction) {
  const int common = std::gcd(kinds.front().copies, kinds.back().copies);
  std::vector<double> ttft;
  std::vector<double> tpot;
  for (const ReplicaKind& kind : kinds) {
    double tokens = 0;
    for (const ServedRequest& request : kind.run.requests) {
      tokens += request.output;
      const Duration decoding = request.last_token - request.first_token;
      for (int copy = 0; copy < kind.copies / common; ++copy) {
        ttft.push_back(in_seconds(request.first_token - request.sent));
        if (request.output > 1) {
          tpot.push_back(in_seconds(decoding) / (request.output - 1));
        }
      }
    }
    prediction.output_tok_s += tokens * kind.copies / in_seconds(kind.run.length);
    prediction.scheduler.requests += kind.load.requests * kind.copies;
  }
  prediction.ttft = seconds(mean(ttft));
  prediction.ttft_p50 = seconds(median(ttft));
  prediction.ttft_p99 = seconds(quantile(ttft, 0.99));
  prediction.tpot = seconds(mean(tpot));
  prediction.tpot_p50 = seconds(median(tpot));
  prediction.tpot_p99 = seconds(quantile(tpot, 0.99));
}

void add_time_shares(const ServingSetup& setup, const ReplicaRun& run, Prediction& prediction) {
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

void add_collective(const Fabric& fabric, const CollectiveResult& result, double share,
                    Exposure& exposure) {
  bool cpu = false;
  bool pcie_switch = false;
  bool nvlink = false;
  bool network = false;
  for (const Usage& usage : result.load) {
    nvlink = nvlink || fabric.medium(usage.resource) == Medium::nvlink;
    network = network || fabric.medium(usage.resource) == Medium::network;
    if (const Link* link = fabric.link_of(usage.resource)) {
      for (const int end : {link->a, link->b}) {
        cpu = cpu || fabric.nodes()[end].kind == NodeKind::cpu;
        pcie_switch = pcie_switch || fabric.nodes()[end].kind == NodeKind::pcie_switch;
      }
    }
  }
  exposure.bottlenecks[result.bottleneck] += share;
  exposure.through_cpu += cpu ? share : 0;
  exposure.through_switch += pcie_switch ? share : 0;
  exposure.through_nvlink += nvlink ? share : 0;
  exposure.through_network += network ? share : 0;
  exposure.collapse_risk += result.collapse_risk ? share : 0;
}

void add_exposure(const Fabric& fabric, const StepCosts& steps, const ReplicaRun& run,
                  Prediction& prediction) {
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
    const double arithmetic = same.split.gemm / total * steps.arithmetic_share(tokens);
    exposure.gpu_arithmetic += arithmetic;
    exposure.gpu_memory += kernels - arithmetic;
    for (const CollectiveUse& use : steps.collectives_of(tokens, same.split.collectives())) {
      add_collective(fabric, *use.result, use.time / total, exposure);
      prediction.warnings.add(use.result->warnings);
    }
  }
}

std::string bottleneck_of(const Prediction& prediction) {
  const Exposure& exposure = prediction.exposure;
  if (prediction.communication_share >= 0.01 && !exposure.bottlenecks.empty()) {
    const auto share = [](const auto& entry) { return entry.second; };
    return std::ranges::max_element(exposure.bottlenecks, {}, share)->first;
  }
  if (prediction.shares.overhead > std::max(exposure.gpu_arithmetic, exposure.gpu_memory)) {
    return "engine overhead";
  }
  return exposure.gpu_arithmetic > exposure.gpu_memory ? "gpu compute" : "gpu memory";
}

/// Under arrivals that a deployment keeps up with, speed only shortens the end of the run.
void add_saturation(const ReplicaKind& kind, Prediction& prediction) {
  const std::vector<ServedRequest>& requests = kind.run.requests;
  const auto wait = [](const ServedRequest& request) { return request.first_token - request.sent; };
  const Duration arriving = requests.back().sent;
  if (requests.size() > 1 && wait(requests.back()) - wait(requests.front()) > arriving * 0.03) {
    prediction.warnings.add(fmt::format(
        "{:g} requests/s is more than this deployment serves, so its queue and TTFT grow for as "
        "long as the run lasts",
        *kind.load.workload.requests_per_s));
  } else {
    prediction.exposure.saturation = 1 - arriving / kind.run.length;
  }
}

}  // namespace

Prediction summarise(const Fabric& fabric, const ServingSetup& setup, const StepCosts& steps,
                     const std::vector<ReplicaKind>& kinds) {
  Prediction prediction;
  prediction.layout = {setup.tp, setup.pp, setup.ep, setup.replicas, setup.gpus};
  if (fabric.spec().gpu_assumed) {
    prediction.warnings.add(
        fmt::format("{} names no gpu, so this assumes {}; add gpu = \"ID\" to it", fabric.spec().id,
                    fabric.spec().gpu.id));
  }
  const ReplicaKind& busiest = kinds.front();
  add_throughput_and_latency(kinds, prediction);
  add_time_shares(setup, busiest.run, prediction);
  add_exposure(fabric, steps, busiest.run, prediction);
  prediction.bottleneck = bottleneck_of(prediction);
  if (busiest.load.workload.requests_per_s) {
    add_saturation(busiest, prediction);
  }
  return prediction;
}

}  // namespace fabricast
