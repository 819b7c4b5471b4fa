#include "scenarios/workloads/serving/step_cost.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {
namespace {

/// Outside a CUDA graph the GPU waits whenever the CPU launches kernels more slowly than they run.
/// The 4-norm is their maximum with a rounded corner, since kernels differ in length.
Duration fed_by(Duration gpu, Duration launches) {
  const double a = in_seconds(gpu) * in_seconds(gpu);
  const double b = in_seconds(launches) * in_seconds(launches);
  return b == 0 ? gpu : seconds(std::sqrt(std::sqrt(a * a + b * b)));
}

/// A step while the CPU prepares the next. Perfect overlap would give the maximum and none the
/// sum; the 2-norm lies between, since the two still wait for each other's results.
Duration overlapping(Duration gpu, Duration host) {
  return seconds(
      std::sqrt(in_seconds(gpu) * in_seconds(gpu) + in_seconds(host) * in_seconds(host)));
}

TimeSplit time_of(const std::vector<Exchange>& exchanges, double count) {
  TimeSplit split;
  for (const Exchange& exchange : exchanges) {
    const Duration whole = exchange.time(exchange.size * count);
    const Duration latency = std::min(whole, exchange.time(tiny_message));
    split.collective_latency += latency * exchange.times;
    split.collective_bandwidth += (whole - latency) * exchange.times;
  }
  return split;
}

TimeTable table_of(const std::vector<Exchange>& exchanges) {
  return exchanges.empty() ? TimeTable()
                           : TimeTable([&](double count) { return time_of(exchanges, count); });
}

}  // namespace

StepCosts::StepCosts(const ServingSetup& setup, const Budgets& budgets, const KernelModel& kernels,
                     std::vector<StageExchanges> exchanges)
    : setup_(setup),
      budgets_(budgets),
      kernels_(kernels),
      exchanges_(std::move(exchanges)),
      sampling_([this](double sequences) { return sampling(sequences); }) {
  for (const LayerShard& layer : setup.shards) {
    Kind& kind = kinds_.emplace_back();
    kind.dense = TimeTable([&](double tokens) { return dense_kernels(layer, tokens); });
    if (layer.experts) {
      kind.routed = TimeTable([&](double tokens) {
        return TimeSplit{.gemm = kernels_.experts(*layer.experts, tokens)};
      });
    }
  }
  for (const StageExchanges& stage : exchanges_) {
    stages_.push_back({table_of(stage.by_tokens), table_of(stage.by_routed)});
  }
}

TimeSplit StepCosts::dense_kernels(const LayerShard& layer, double tokens) const {
  const EngineCosts& costs = setup_.costs;
  // The fitted figures are for a decoder layer, which has two blocks.
  const double ranks = setup_.settings.sequence_parallel ? setup_.head_ranks() : 1;
  Bytes traffic =
      costs.elementwise_traffic / 2 * setup_.model.hidden * setup_.model.residual_streams / ranks;
  TimeSplit split{.overhead = costs.layer_overhead / 2 +
                              costs.latent_overhead * layer.side_kernels +
                              (layer.experts ? costs.experts_overhead : Duration())};
  for (Gemm matrix : layer.matrices) {
    matrix.tokens = tokens;
    split.gemm += kernels_.gemm(matrix);
    split.overhead += kernels_.quantise_input(matrix) * costs.unfused_share;
    // An activation, a rotation or a norm reads each product once more.
    traffic += bf16_size * matrix.outputs;
  }
  split.overhead += kernels_.elementwise(traffic * tokens);
  return split;
}

TimeSplit StepCosts::sampling(double sequences) const {
  const Model& model = setup_.model;
  TimeSplit split = time_of(exchanges_.back().by_sampled, sequences);
  split.gemm =
      kernels_.gemm({sequences, 1.0 * model.vocab / setup_.dense_ranks(), 1.0 * model.hidden});
  split.overhead = kernels_.elementwise(setup_.costs.sampling_traffic * model.vocab * sequences);
  return split;
}

void StepCosts::time_attention(std::span<const Batch> batches, PipelineStep& step) {
  step.prefill_attention = {};
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    // Attention ranks meet at every layer's experts, so all wait for the slowest.
    Duration slowest;
    Duration its_prefill;
    const LayerShard& layer = setup_.shards[kind];
    for (const Batch& batch : layer.is_mixer() ? batches : batches.first(0)) {
      const Duration prefill = prefill_attention_time(kernels_, layer, batch);
      if (const Duration both = prefill + decode_attention_time(kernels_, layer, batch);
          both >= slowest) {
        slowest = both;
        its_prefill = prefill;
      }
    }
    kinds_[kind].time = {.attention = slowest};
    step.prefill_attention += its_prefill * setup_.kind_counts[kind];
  }
}

bool StepCosts::runs_eagerly(std::span<const Batch> batches) const {
  return !setup_.settings.cuda_graphs || std::ranges::any_of(batches, [&](const Batch& batch) {
    return batch.prefill > 0 ? batch.tokens() > budgets_.graphed_tokens
                             : batch.decodes > budgets_.graphed_sequences;
  });
}

void StepCosts::time(std::span<const Batch> batches, PipelineStep& step) {
  double sampled = 0;
  double context = 0;
  double routed = 0;
  step.tokens = 0;
  for (const Batch& batch : batches) {
    step.tokens = std::max(step.tokens, batch.tokens());
    sampled = std::max(sampled, batch.sampled());
    context = std::max(context, batch.context);
    routed += batch.tokens();
  }
  const bool eager = runs_eagerly(batches);
  const bool padded = setup_.profile->pads_attention_ranks && !eager;
  routed = setup_.attention_ranks() *
           (padded ? step.tokens : routed / static_cast<double>(batches.size()));
  time_attention(batches, step);
  step.kinds.resize(kinds_.size());
  for (std::size_t index = 0; Kind & kind : kinds_) {
    kind.dense.add(setup_.gathers_for(setup_.shards[index]) ? routed : step.tokens, kind.time);
    kind.routed.add(routed, kind.time);
    step.kinds[index] = kind.time.total() * setup_.kind_counts[index];
    ++index;
  }

  const EngineCosts& costs = setup_.costs;
  const Duration launch_layer = eager ? costs.eager_layer : Duration();
  step.stages.resize(setup_.pp);
  step.split = {};
  for (int stage = 0; stage < setup_.pp; ++stage) {
    const bool last = stage == setup_.pp - 1;
    TimeSplit work;
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      work.add(kinds_[kind].time, setup_.stages[stage].kind_counts[kind]);
    }
    stages_[stage].by_tokens.add(step.tokens, work);
    stages_[stage].by_routed.add(routed, work);
    sampling_.add(last ? sampled * setup_.dense_ranks() / setup_.head_ranks() : 0, work);
    const Duration gpu = fed_by(work.total(), launch_layer * setup_.stages[stage].layers);
    // The last stage's CPU handles the sampled tokens, and relays them to the other stages.
    const double handled = last ? sampled * (1 + costs.pipeline_relay * (setup_.pp - 1)) : 0;
    const Duration host =
        costs.host_step + costs.host_sequence * handled + costs.host_context * context;
    step.stages[stage] = setup_.overlapped ? overlapping(gpu, host) : gpu + host;
    work.overhead += step.stages[stage] - work.total();
    step.split.add(work, 1);
  }
}

std::vector<CollectiveUse> StepCosts::collectives_of(double tokens, Duration time) const {
  std::vector<CollectiveUse> uses;
  Duration sum;
  const auto add = [&](const std::vector<Exchange>& exchanges, double count) {
    for (const Exchange& exchange : exchanges) {
      const Bytes size = exchange.size * count;
      const CollectiveResult* result = &exchange.curve->nearest(size);
      const auto same = std::ranges::find(uses, result, &CollectiveUse::result);
      const Duration own = exchange.time(size) * exchange.times;
      (same != uses.end() ? *same : uses.emplace_back(CollectiveUse{result})).time += own;
      sum += own;
    }
  };
  for (const StageExchanges& stage : exchanges_) {
    add(stage.by_tokens, tokens);
    add(stage.by_routed, tokens * setup_.attention_ranks());
  }
  for (CollectiveUse& use : uses) {
    use.time = sum > Duration() ? time * (use.time / sum) : Duration();
  }
  return uses;
}

double StepCosts::arithmetic_share(double tokens) const {
  // Time that grows in step with the tokens is arithmetic; reading the weights does not grow.
  const auto gemm_time = [&](double count) {
    Duration sum;
    for (std::size_t kind = 0; const LayerShard& layer : setup_.shards) {
      const Duration routed =
          layer.experts ? kernels_.experts(*layer.experts, count * setup_.attention_ranks())
                        : Duration();
      sum += (dense_kernels(layer, count).gemm + routed) * setup_.kind_counts[kind++];
    }
    return sum;
  };
  constexpr double many = 65536;
  return std::min(1.0, gemm_time(many) * (tokens / many) / gemm_time(tokens));
}

}  // namespace fabricast
