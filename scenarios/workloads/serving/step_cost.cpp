#include "scenarios/workloads/serving/step_cost.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fabricast {
namespace {

/// A collective of this size takes its latency alone.
constexpr Bytes tiny_message = kib(1);

// Tables have eight nodes to an octave, which are the floats with three bits of mantissa.
constexpr int bits_below_node = 20;
constexpr auto first_node = std::bit_cast<std::uint32_t>(1.0F);

/// A GPU fed by a CPU that launches its kernels one by one; it starves soon after the CPU is
/// slower.
Duration fed_by(Duration gpu, Duration launches) {
  const double a = in_seconds(gpu) * in_seconds(gpu);
  const double b = in_seconds(launches) * in_seconds(launches);
  return b == 0 ? gpu : seconds(std::sqrt(std::sqrt(a * a + b * b)));
}

/// A step beside the CPU work for the next, of which some always shows.
Duration beside(Duration gpu, Duration host) {
  return seconds(
      std::sqrt(in_seconds(gpu) * in_seconds(gpu) + in_seconds(host) * in_seconds(host)));
}

std::vector<GpuList> busy_groups(const ServingSetup& setup, const Activity& activity) {
  std::vector<GpuList> groups;
  for (int replica = 0; replica < activity.replicas; ++replica) {
    for (int i = 0; i < activity.stages; ++i) {
      groups.push_back(setup.gpus_of(replica, i * setup.pp / activity.stages));
    }
  }
  return groups;
}

/// Each GPU of a stage with its counterpart in the next. A stage sends for a small part of its
/// time, so boundaries are taken one at a time: the one whose route is slowest stands for all.
std::vector<GpuList> slowest_boundary(const Fabric& fabric, const ServingSetup& setup) {
  const auto rate_after = [&](int stage) {
    return fabric.route(setup.gpus_of(0, stage)[0], setup.gpus_of(0, stage + 1)[0]).bandwidth;
  };
  int slowest = 0;
  for (int stage = 1; stage + 1 < setup.pp; ++stage) {
    slowest = rate_after(stage) < rate_after(slowest) ? stage : slowest;
  }
  const GpuList senders = setup.gpus_of(0, slowest);
  const GpuList receivers = setup.gpus_of(0, slowest + 1);
  std::vector<GpuList> pairs(senders.size());
  for (std::size_t rank = 0; rank < pairs.size(); ++rank) {
    pairs[rank] = {senders[rank], receivers[rank]};
  }
  return pairs;
}

}  // namespace

StepCosts::StepCosts(const ServingSetup& setup, const EngineCosts& costs,
                     const Parameters& parameters, const CollectiveCache& collectives,
                     const Activity& activity)
    : setup_(setup),
      engine_(profile_of(setup.engine)),
      costs_(costs),
      kernels_(collectives.fabric().spec().gpu, parameters, costs.kernel_speeds),
      shard_(shard_of(setup)) {
  shard_.experts.skew = costs.routing_skew;
  plan_exchanges(collectives, activity);
}

void StepCosts::plan_exchanges(const CollectiveCache& collectives, const Activity& activity) {
  const Fabric& fabric = collectives.fabric();
  const CollectiveSettings settings = collective_settings_for(setup_, fabric.spec());
  const std::vector<GpuList> groups = busy_groups(setup_, activity);
  const auto add = [&](Part part, Operation operation, Bytes size, double times) {
    if (setup_.tp > 1 && times > 0) {
      exchanges_.at(part).push_back({&collectives.curve(groups, settings, operation), size, times});
    }
  };
  const Model& model = setup_.model;
  const Bytes token = bf16_size * model.hidden;
  const Bytes handed_on = token * (engine_.sends_residual ? 2 : 1);
  if (setup_.pp > 1) {
    const auto& send =
        collectives.curve(slowest_boundary(fabric, setup_), settings, Operation::send);
    exchanges_[boundary].push_back({&send, handed_on / setup_.head_ranks(), 1});
  }

  if (setup_.settings.attention_dp) {
    const DataType arithmetic = arithmetic_for(fabric.spec().gpu, setup_.weights);
    const Bytes dispatched =
        engine_.quantises_dispatch ? element_size(arithmetic) * model.hidden : token;
    if (engine_.dispatches_all_to_all && setup_.ep == setup_.tp &&
        model.experts_per_token < setup_.ep) {
      const double copies = static_cast<double>(model.experts_per_token) / setup_.tp;
      add(routed, Operation::all_to_all, dispatched * copies, shard_.expert_layers);
      add(routed, Operation::all_to_all, token * copies, shard_.expert_layers);
    } else {
      add(routed, Operation::all_gather, dispatched, shard_.expert_layers);
      add(routed, Operation::reduce_scatter, token, shard_.expert_layers);
    }
    return;
  }
  // After attention and after the MLP, and once a pass for the embedding.
  const double reductions = 2 + 1.0 / model.layers;
  if (setup_.settings.sequence_parallel) {
    add(dense, Operation::reduce_scatter, token, reductions);
    add(dense, Operation::all_gather, token, reductions);
  } else {
    add(dense, Operation::all_reduce, token, reductions);
  }
  add(boundary, Operation::all_gather, handed_on, setup_.pp > 1 ? 1 : 0);
  add(head, Operation::all_gather, bf16_size * model.vocab, 1);
}

TimeSplit StepCosts::layer_kernels(double tokens) const {
  TimeSplit split;
  const double ranks = setup_.settings.sequence_parallel ? setup_.head_ranks() : 1;
  Bytes traffic = costs_.elementwise_traffic * setup_.model.hidden / ranks;
  for (Shard::Matrix matrix : shard_.matrices) {
    matrix.shape.tokens = tokens;
    split.gemm += kernels_.gemm(matrix.shape) * matrix.layers;
    split.overhead += kernels_.quantise_input(matrix.shape) * costs_.unfused_share * matrix.layers;
    // An activation, a rotation or a norm reads each product once more.
    traffic += bf16_size * matrix.shape.outputs * matrix.layers;
  }
  split.overhead += kernels_.elementwise(traffic * tokens) + costs_.layer_overhead +
                    costs_.experts_overhead * shard_.expert_layers +
                    (setup_.model.latent ? costs_.latent_overhead : Duration());
  return split;
}

TimeSplit StepCosts::evaluate(Part part, double count) const {
  TimeSplit split;
  if (part == dense) {
    split = layer_kernels(count);
  } else if (part == routed) {
    split.gemm = kernels_.experts(shard_.experts, count) * shard_.expert_layers;
  } else if (part == head) {
    Gemm logits = shard_.output_head;
    logits.tokens = count;
    split.gemm = kernels_.gemm(logits);
    split.overhead = kernels_.elementwise(costs_.sampling_traffic * setup_.model.vocab * count);
  }
  for (const Exchange& exchange : exchanges_.at(part)) {
    const Duration whole = exchange.curve->time(exchange.size * count);
    const Duration latency = std::min(whole, exchange.curve->time(tiny_message));
    split.collective_latency += latency * exchange.times;
    split.collective_bandwidth += (whole - latency) * exchange.times;
  }
  return split;
}

const TimeSplit& StepCosts::node(Part part, std::uint32_t index) {
  auto& table = tables_[part];
  if (index >= table.size()) {
    table.resize(index + 1);
  }
  if (!table[index]) {
    table[index] = evaluate(part, std::bit_cast<float>(first_node + (index << bits_below_node)));
  }
  return *table[index];
}

void StepCosts::add_part(Part part, double count, double times, TimeSplit& sum) {
  if (count < 1) {
    return;
  }
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(static_cast<float>(count)) - first_node;
  const std::uint32_t index = bits >> bits_below_node;
  const double beyond = (bits - (index << bits_below_node)) / double{1U << bits_below_node};
  sum.add(node(part, index), times * (1 - beyond));
  if (beyond > 0) {
    sum.add(node(part, index + 1), times * beyond);
  }
}

Duration StepCosts::attention(const Batch& batch) const {
  const auto within = [&](double window) {
    Duration time;
    if (batch.decodes > 0) {
      time += kernels_.decode_attention(shard_.decode_heads, batch.decodes,
                                        std::min(batch.context, batch.decodes * window));
    }
    if (batch.prefill > 0) {
      time += kernels_.prefill_attention(shard_.prefill_heads, batch.prefill,
                                         std::min(batch.pairs, batch.prefill * window));
    }
    return time;
  };
  const Duration full = within(2.0 * most_tokens);
  const double sliding = shard_.sliding_layers;
  return sliding > 0 ? full * (1 - sliding) + within(setup_.model.sliding_window) * sliding : full;
}

void StepCosts::time(std::span<const Batch> batches, PipelineStep& step) {
  // Attention ranks meet at every layer's experts, so all wait for the fullest.
  TimeSplit layer;
  double sampled = 0;
  double context = 0;
  double all_tokens = 0;
  bool eager = !setup_.settings.cuda_graphs;
  step.tokens = 0;
  for (const Batch& batch : batches) {
    const Duration prompts = attention({.prefill = batch.prefill, .pairs = batch.pairs});
    const Duration both = prompts + attention({.decodes = batch.decodes, .context = batch.context});
    if (both >= layer.attention) {
      layer.attention = both;
      step.prefill_attention = prompts * setup_.model.layers;
    }
    step.tokens = std::max(step.tokens, batch.tokens());
    sampled = std::max(sampled, batch.sampled());
    context = std::max(context, batch.context);
    all_tokens += batch.tokens();
    eager = eager || (batch.prefill > 0 && batch.tokens() > engine_.graphed_prefill_tokens);
  }
  eager = eager || (setup_.settings.attention_dp && sampled > engine_.graphed_parallel_sequences);
  add_part(dense, step.tokens, 1, layer);
  if (shard_.expert_layers > 0) {
    const double copies = setup_.attention_ranks() / static_cast<double>(batches.size());
    add_part(routed, all_tokens * copies, 1, layer);
  }
  TimeSplit handover;
  add_part(boundary, setup_.pp > 1 ? step.tokens : 0, 1, handover);
  TimeSplit sampling;
  add_part(head, sampled, 1, sampling);

  step.stages.resize(setup_.pp);
  Duration total;
  for (int stage = 0; stage < setup_.pp; ++stage) {
    const bool last = stage == setup_.pp - 1;
    const double layers = setup_.layers_of(stage);
    const Duration gpu = fed_by(layer.total() * layers + (last ? sampling : handover).total(),
                                eager ? costs_.eager_layer * layers : Duration());
    // Sampled tokens are booked at the last stage, and relayed from there to the others.
    const double booked = last ? sampled * (1 + costs_.pipeline_relay * (setup_.pp - 1)) : 0;
    const Duration host =
        costs_.host_step + costs_.host_sequence * booked + costs_.host_context * context;
    step.stages[stage] = engine_.overlapped && setup_.pp == 1 ? beside(gpu, host) : gpu + host;
    total += step.stages[stage];
  }
  step.split = sampling;
  step.split.add(layer, setup_.model.layers);
  step.split.add(handover, setup_.pp - 1);
  step.split.overhead += total - step.split.total();
}

std::vector<CollectiveUse> StepCosts::collectives_of(double tokens, Duration time) const {
  std::vector<CollectiveUse> uses;
  Duration sum;
  const auto add = [&](Part part, double count, double repeats) {
    for (const Exchange& exchange : exchanges_.at(part)) {
      const Bytes size = exchange.size * count;
      uses.push_back(
          {&exchange.curve->nearest(size), exchange.curve->time(size) * exchange.times * repeats});
      sum += uses.back().time;
    }
  };
  add(dense, tokens, setup_.model.layers);
  add(routed, tokens * setup_.attention_ranks(), setup_.model.layers);
  add(boundary, tokens, setup_.pp - 1);
  for (CollectiveUse& use : uses) {
    use.time = sum > Duration() ? time * (use.time / sum) : Duration();
  }
  return uses;
}

double StepCosts::arithmetic_share(double tokens) const {
  // Time that grows in step with the tokens is arithmetic; reading the weights does not grow.
  const auto gemm_time = [&](double count) {
    const double routed_tokens = count * setup_.attention_ranks();
    return layer_kernels(count).gemm +
           (shard_.expert_layers > 0
                ? kernels_.experts(shard_.experts, routed_tokens) * shard_.expert_layers
                : Duration());
  };
  constexpr double many = 65536;
  return std::min(1.0, gemm_time(many) * (tokens / many) / gemm_time(tokens));
}

}  // namespace fabricast
