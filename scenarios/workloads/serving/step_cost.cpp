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

Duration launch_time(const ServingSetup& setup, const PipelineStage& stage) {
  double layers = 0;
  for (std::size_t kind = 0; const LayerShard& block : setup.shards) {
    const double extras = block.side_kernels + (block.experts ? 1 : 0);
    layers += stage.kind_counts[kind++] * (0.5 + setup.costs.eager_extra * extras);
  }
  return setup.costs.eager_layer * layers;
}

TimeTable table_of(const std::vector<Exchange>& exchanges) {
  return exchanges.empty() ? TimeTable()
                           : TimeTable([&](double count) { return time_of(exchanges, count); });
}

}  // namespace

void StepDetails::add(const StepDetails& other, double times) {
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    kinds[kind] += other.kinds[kind] * times;
  }
  drafting += other.drafting * times;
  context_parallel += other.context_parallel * times;
  throttled += other.throttled * times;
  energy += other.energy * times;
}

StepCosts::StepCosts(const ServingSetup& setup, const Budgets& budgets, const GpuModels& gpu,
                     std::vector<StageExchanges> exchanges)
    : setup_(setup),
      budgets_(budgets),
      kernels_(gpu.kernels),
      power_(gpu.power),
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
  for (std::size_t index = 0; const StageExchanges& stage : exchanges_) {
    stages_.push_back({table_of(stage.by_tokens), table_of(stage.by_routed),
                       table_of(stage.by_decoded), table_of(stage.by_earlier),
                       launch_time(setup, setup.stages[index++])});
  }
  constexpr double many = 65536;
  arithmetic_per_token_ = gemm_time(many) / many;
}

void StepCosts::add_drafter(std::vector<StageExchanges> exchanges) {
  drafter_ = std::make_unique<StepCosts>(*setup_.drafter, budgets_, GpuModels{kernels_, power_},
                                         std::move(exchanges));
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

StepCosts::Counts StepCosts::count(std::span<const Batch> batches) const {
  Counts most{.eager = !setup_.settings.cuda_graphs};
  double all_tokens = 0;
  for (const Batch& batch : batches) {
    all_tokens += batch.tokens();
    most.tokens = std::max(most.tokens, batch.tokens());
    most.sampled = std::max(most.sampled, batch.sampled());
    most.sequences = std::max(most.sequences, batch.sequences());
    most.context = std::max(most.context, batch.context);
    most.decoded = std::max(most.decoded, batch.decodes * batch.queries);
    most.earlier = std::max(most.earlier, batch.earlier);
    most.eager = most.eager || (batch.prefill > 0 ? batch.tokens() > budgets_.graphed_tokens
                                                  : batch.decodes > budgets_.graphed_sequences);
  }
  const bool padded = setup_.profile->pads_attention_ranks && !most.eager;
  most.routed = setup_.attention_ranks() *
                (padded ? most.tokens : all_tokens / static_cast<double>(batches.size()));
  return most;
}

void StepCosts::time_kinds(std::span<const Batch> batches, const Counts& counts,
                           PipelineStep& step) {
  time_attention(batches, step);
  step.details.kinds.resize(kinds_.size());
  for (std::size_t index = 0; index < kinds_.size(); ++index) {
    Kind& kind = kinds_[index];
    kind.dense.add(setup_.gathers_for(setup_.shards[index]) ? counts.routed : counts.tokens,
                   kind.time);
    kind.routed.add(counts.routed, kind.time);
    step.details.kinds[index] = kind.time.total() * setup_.kind_counts[index];
  }
}

TimeSplit StepCosts::stage_work(int stage, const Counts& counts, PipelineStep& step) {
  TimeSplit work;
  Stage& tables = stages_[stage];
  tables.by_decoded.add(counts.decoded, work);
  tables.by_earlier.add(counts.earlier, work);
  step.details.context_parallel += work.collectives();
  tables.by_tokens.add(counts.tokens, work);
  tables.by_routed.add(counts.routed, work);
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    work.add(kinds_[kind].time, setup_.stages[stage].kind_counts[kind]);
  }
  if (stage == setup_.pp - 1) {
    sampling_.add(counts.sampled * setup_.dense_ranks() / setup_.head_ranks(), work);
  }
  return work;
}

/// The first pass takes the target's tokens, prompts included; each later one takes one token of
/// each sequence.
TimeSplit StepCosts::drafting(std::span<const Batch> batches) {
  const auto pass = [&](std::span<const Batch> work) {
    Counts counts = drafter_->count(work);
    counts.sampled = counts.sequences;
    drafter_->time_kinds(work, counts, draft_step_);
    TimeSplit split = drafter_->stage_work(0, counts, draft_step_);
    split.overhead += setup_.costs.draft_overhead;
    return split;
  };
  TimeSplit split = pass(batches);
  drafts_.resize(batches.size());
  std::ranges::transform(batches, drafts_.begin(),
                         [](const Batch& it) { return Batch{it.decodes, it.context}; });
  if (setup_.settings.draft_tokens > 1 &&
      std::ranges::max(drafts_, {}, &Batch::decodes).decodes > 0) {
    split.add(pass(drafts_), setup_.settings.draft_tokens - 1);
  }
  return split;
}

/// Slows the kernels of `work` if the stage would draw more than the limit, and returns what that
/// adds. Of the kernels' time, the share `arithmetic` is bound by the tensor cores.
Duration StepCosts::limit_power(TimeSplit& work, Duration waiting, double arithmetic,
                                StepDetails& details) const {
  const Duration kernels = work.gemm + work.attention;
  const double share = kernels / (work.total() + waiting);
  const Power demand = power_.demand(share, share * arithmetic);
  const double slowdown = power_.slowdown(demand);
  const Duration added = (kernels + work.overhead) * (slowdown - 1);
  work.gemm *= slowdown;
  work.attention *= slowdown;
  work.overhead *= slowdown;
  details.energy +=
      in_watts(power_.draw(demand) - power_.idle()) * in_seconds(work.total() + waiting);
  return added;
}

void StepCosts::time(std::span<const Batch> batches, PipelineStep& step) {
  const Counts counts = count(batches);
  const EngineCosts& costs = setup_.costs;
  StepDetails& details = step.details;
  details = {.kinds = std::move(details.kinds)};
  time_kinds(batches, counts, step);
  Duration kernels;
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    kernels += (kinds_[kind].time.gemm + kinds_[kind].time.attention) * setup_.kind_counts[kind];
  }
  const double arithmetic =
      std::min(1.0, (arithmetic_per_token_ * counts.tokens + step.prefill_attention) / kernels);
  step.tokens = counts.tokens;
  step.stages.resize(setup_.pp);
  step.split = {};
  for (int stage = 0; stage < setup_.pp; ++stage) {
    const bool last = stage == setup_.pp - 1;
    TimeSplit work = stage_work(stage, counts, step);
    if (last && drafter_) {
      const TimeSplit drafts = drafting(batches);
      details.drafting = drafts.total();
      work.add(drafts, 1);
    }
    work.collective_bandwidth *= contention_;
    const Duration launches = counts.eager ? stages_[stage].launches : Duration();
    // The last stage's CPU handles the sampled tokens, and relays them to the other stages.
    const double handled =
        last ? counts.sequences * (1 + costs.pipeline_relay * (setup_.pp - 1)) : 0;
    const Duration host =
        costs.host_step + costs.host_sequence * handled + costs.host_context * counts.context;
    const auto with_host = [&] {
      const Duration gpu = fed_by(work.total(), launches);
      return setup_.overlapped ? overlapping(gpu, host) : gpu + host;
    };
    const Duration unlimited = with_host();
    const Duration added = limit_power(work, unlimited - work.total(), arithmetic, details);
    details.throttled += added;
    step.stages[stage] = added == Duration() ? unlimited : with_host();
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
      CollectiveUse& use = same != uses.end() ? *same : uses.emplace_back(CollectiveUse{result});
      use.time += own;
      use.bytes += size * exchange.times;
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

Duration StepCosts::gemm_time(double tokens) const {
  const double all = tokens * setup_.attention_ranks();
  Duration sum;
  for (std::size_t kind = 0; const LayerShard& layer : setup_.shards) {
    const Duration routed = layer.experts ? kernels_.experts(*layer.experts, all) : Duration();
    sum += (dense_kernels(layer, setup_.gathers_for(layer) ? all : tokens).gemm + routed) *
           setup_.kind_counts[kind++];
  }
  return sum;
}

double StepCosts::arithmetic_share(double tokens) const {
  // Time that grows in step with the tokens is arithmetic; reading the weights does not grow.
  return std::min(1.0, arithmetic_per_token_ * tokens / gemm_time(tokens));
}

}  // namespace fabricast
