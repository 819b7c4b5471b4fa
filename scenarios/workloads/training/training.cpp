#include "scenarios/workloads/training/training.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "scenarios/workloads/kernels/power.hpp"
#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/training/step_graph.hpp"

namespace fabricast {
namespace {

/// bf16 weights and gradients, with fp32 weights and Adam's two moments.
constexpr Bytes state_per_parameter = bytes(16);
/// What a layer keeps for the backward pass, per token and hidden unit, with fused attention
/// (Korthikanti et al. 2022). Tensor parallelism splits only the second part.
constexpr Bytes kept_whole = bytes(10);
constexpr Bytes kept_split = bytes(24);
/// fp32, per token and vocabulary entry.
constexpr Bytes logit = bytes(4);
/// The CUDA context, library buffers and fragmentation.
constexpr Bytes reserve = gigabytes(4);

/// A layer, the embedding or the output head: what is gathered and reduced as one piece.
struct Unit {
  /// On one GPU of a tensor-parallel group.
  double parameters = 0;
  Duration forward;
  bool is_layer = false;
};

class Trainer {
 public:
  Trainer(const CollectiveCache& collectives, const Model& model, const TrainingJob& job)
      : collectives_(collectives),
        fabric_(collectives.fabric()),
        model_(model),
        job_(job),
        parameters_(count_parameters(model).total),
        shards_(model.shards({.tp = 1.0 * job.tp, .expert_tp = job.tp})),
        kernels_(fabric_.spec().gpu, fabric_.parameters()),
        throttling_(PowerModel(fabric_.spec().gpu, fabric_.parameters())
                        .slowdown(fabric_.spec().gpu.power)),
        ranks_(fabric_.gpu_count() / job.tp),
        sharded_(job.strategy == Strategy::fsdp && ranks_ > 1),
        tensor_groups_(ranks_),
        data_groups_(job.tp) {
    for (int position = 0; const int gpu : gpus_by_wiring(fabric_)) {
      tensor_groups_[position / job.tp].push_back(gpu);
      data_groups_[position++ % job.tp].push_back(gpu);
    }
  }

  /// The fewest that fit, or one sequence each if none do.
  [[nodiscard]] MicroBatches micro_batches(bool recompute) const {
    // A sequence is never split, so the step waits for a rank with one more than the others. A
    // short last sequence goes to a rank with the fewest.
    const int whole = job_.batch_tokens / job_.sequence;
    const int each = whole / ranks_;
    const double share = 1.0 * each * job_.sequence +
                         (whole % ranks_ > 0 ? job_.sequence : job_.batch_tokens % job_.sequence);
    const Bytes fixed = memory(0, recompute);
    const double room = (fabric_.spec().gpu.memory - fixed) / (memory(1, recompute) - fixed);
    const double sequences = std::max(1.0, std::floor(room / job_.sequence));
    const double count = share <= room ? 1 : std::ceil(share / (sequences * job_.sequence));
    const double largest =
        std::min(share, std::ceil(share / count / job_.sequence) * job_.sequence);
    return {static_cast<int>(count), share / count, recompute, memory(largest, recompute)};
  }

  [[nodiscard]] TrainingStep step(const MicroBatches& batches) const {
    const StepGraph last = pass(batches, true);
    // Adam reads and writes all the state that this GPU holds.
    Duration compute = kernels_.elementwise(2 * state());
    Duration time = compute + last.replay(fabric_);
    compute += last.compute_time() * batches.count;
    if (batches.count > 1) {
      time += pass(batches, false).replay(fabric_) * (batches.count - 1);
    }
    const double exposed = std::max(0.0, 1 - compute / time);
    return {
        .time = time,
        .tok_s = job_.batch_tokens / in_seconds(time),
        .communication_share = exposed,
        .data_parallel = ranks_,
        .micro_batches = batches,
        .bottleneck = exposed < 0.05 ? Bottleneck{Bottleneck::Kind::kernels} : last.bottleneck(),
        .terms = {{"training kernels on " + fabric_.spec().gpu.id, 0.2 * (1 - exposed)},
                  {"training collectives on " + fabric_.spec().id, 0.3 * exposed}},
        .warnings = last.warnings()};
  }

 private:
  [[nodiscard]] Bytes state() const {
    return state_per_parameter * parameters_ / job_.tp / (sharded_ ? ranks_ : 1);
  }

  [[nodiscard]] Bytes kept_by_layer(double tokens) const {
    return (kept_whole + kept_split / job_.tp) * tokens * model_.hidden;
  }

  [[nodiscard]] Bytes memory(double tokens, bool recompute) const {
    const Bytes inputs = bf16_size * tokens * model_.hidden * model_.depth();
    const Bytes activations =
        recompute ? inputs + kept_by_layer(tokens) : kept_by_layer(tokens) * model_.depth();
    // The layer at work, the one being prefetched, and a gradient on its way out.
    const Bytes gathered =
        bf16_size * (sharded_ ? 3 * layer(1, model_.layers.back()).parameters : 0);
    return reserve + state() + gathered + activations + logit * tokens * model_.vocab / job_.tp;
  }

  /// A block's matrices count as one.
  [[nodiscard]] Duration multiply(double tokens, double parameters) const {
    const double hidden = model_.hidden;
    return kernels_.gemm({tokens, parameters / hidden, hidden});
  }

  [[nodiscard]] Unit layer(double tokens, const Layer& blocks) const {
    const Batch batch{.prefill = tokens, .pairs = tokens * (job_.sequence + 1) / 2};
    Unit unit{0, kernels_.elementwise(kept_by_layer(tokens)), true};
    for (const int kind : {blocks.mixer, blocks.feed_forward}) {
      if (kind == Layer::absent) {
        continue;
      }
      const LayerShard& shard = shards_[kind];
      unit.parameters += shard.parameters();
      unit.forward += multiply(tokens, shard.dense_parameters()) +
                      prefill_attention_time(kernels_, shard, batch) +
                      (shard.experts ? kernels_.experts(*shard.experts, tokens) : Duration());
    }
    return unit;
  }

  [[nodiscard]] std::vector<Unit> units(double tokens) const {
    const double table = 1.0 * model_.vocab * model_.hidden / job_.tp;
    std::vector<Unit> all{{table}};
    for (const Layer& blocks : model_.layers) {
      all.push_back(layer(tokens, blocks));
    }
    all.push_back({model_.tied_embeddings ? 0 : table, multiply(tokens, table)});
    return all;
  }

  /// One micro-batch, forward and backward. DDP reduces gradients in the last one only.
  [[nodiscard]] StepGraph pass(const MicroBatches& batches, bool last) const {
    using Task = std::optional<StepGraph::TaskId>;
    StepGraph graph;
    // The latest task of the compute stream, and of the stream of data-parallel collectives.
    Task computed;
    Task exchanged;
    const auto exchange = [&](Operation operation, const Unit& unit) {
      if (unit.parameters > 0) {
        exchanged = graph.add_collective(curve(data_groups_, operation),
                                         bf16_size * unit.parameters, {exchanged, computed});
      }
      return exchanged;
    };
    const auto gather = [&](const Unit& unit) {
      return sharded_ ? exchange(Operation::all_gather, unit) : Task();
    };
    // Attention and the MLP each end in an all-reduce that nothing hides.
    const auto compute = [&](const Unit& unit, double forwards, Task weights) {
      for (int half = 0; half < 2; ++half) {
        computed =
            graph.add_compute(unit.forward * throttling_ * forwards / 2, {computed, weights});
        if (unit.is_layer && job_.tp > 1) {
          computed = graph.add_collective(curve(tensor_groups_, Operation::all_reduce),
                                          bf16_size * batches.tokens * model_.hidden, {computed});
        }
      }
    };

    const std::vector<Unit> all = units(batches.tokens);
    Task weights = gather(all.front());
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Task prefetched = index + 1 < all.size() ? gather(all[index + 1]) : weights;
      compute(all[index], 1, weights);
      weights = prefetched;
    }
    for (std::size_t index = all.size(); index-- > 0;) {
      // The embedding's gradient needs no weights.
      const Task prefetched = index > 1 ? gather(all[index - 1]) : Task();
      if (batches.recompute && all[index].is_layer) {
        compute(all[index], 1, weights);
      }
      compute(all[index], 2, weights);
      if (sharded_ || (last && ranks_ > 1)) {
        exchange(sharded_ ? Operation::reduce_scatter : Operation::all_reduce, all[index]);
      }
      weights = prefetched;
    }
    return graph;
  }

  [[nodiscard]] const CollectiveCurve& curve(const std::vector<GpuList>& groups,
                                             Operation operation) const {
    return collectives_.curve(groups, fabric_.spec().collectives, operation);
  }

  const CollectiveCache& collectives_;
  const Fabric& fabric_;
  const Model& model_;
  TrainingJob job_;
  double parameters_;
  std::vector<LayerShard> shards_;
  KernelModel kernels_;
  /// Training keeps the tensor cores busy, so it wants all of the rated power.
  double throttling_;
  int ranks_;
  bool sharded_;
  std::vector<GpuList> tensor_groups_;
  std::vector<GpuList> data_groups_;
};

/// What a tensor-parallel size must divide.
int heads_of(const Model& model) {
  int heads = 0;
  for (const auto& kind : model.kinds) {
    heads = std::gcd(heads, kind->heads);
  }
  return heads;
}

bool can_split(int tp, int gpus, const Model& model) {
  return gpus % tp == 0 && heads_of(model) % tp == 0;
}

/// Names the least change that makes the job fit.
std::string remedy(const CollectiveCache& collectives, const Model& model, TrainingJob job) {
  const Fabric& fabric = collectives.fabric();
  job.strategy = Strategy::fsdp;
  for (; job.tp <= fabric.spec().gpu_count; ++job.tp) {
    if (can_split(job.tp, fabric.gpu_count(), model) &&
        Trainer(collectives, model, job).micro_batches(true).memory <= fabric.spec().gpu.memory) {
      return fmt::format("it fits with --strategy fsdp --tp {}", job.tp);
    }
  }
  return "use more GPUs (--set cluster.nodes=N), a smaller model or a shorter --sequence";
}

}  // namespace

TrainingStep train_step(const CollectiveCache& collectives, const Model& model,
                        const TrainingJob& job, const std::string& tp_place) {
  const Fabric& fabric = collectives.fabric();
  if (!can_split(job.tp, fabric.gpu_count(), model)) {
    throw InputError(tp_place, fmt::format("{} must divide both the {} GPUs and the {} attention "
                                           "heads of {}; choose a tp that does",
                                           job.tp, fabric.gpu_count(), heads_of(model), model.id));
  }
  if (job.batch_tokens < job.sequence) {
    throw InputError(
        fmt::format("a batch of {} tokens cannot hold one sequence of {}; raise "
                    "--batch-tokens, which counts the tokens of all GPUs together",
                    job.batch_tokens, job.sequence));
  }
  const Trainer trainer(collectives, model, job);
  const Bytes memory = fabric.spec().gpu.memory;
  std::optional<TrainingStep> fastest;
  for (const bool recompute : {false, true}) {
    if (const MicroBatches batches = trainer.micro_batches(recompute); batches.memory <= memory) {
      if (TrainingStep step = trainer.step(batches); !fastest || step.time < fastest->time) {
        fastest = std::move(step);
      }
    }
  }
  if (!fastest) {
    const Bytes needed = trainer.micro_batches(true).memory;
    throw DoesNotFit(fmt::format(
        "training {} with {} needs {:.1f} GB on each GPU, {:.1f} GB more than {} has; {}", model.id,
        strategy_names(job.strategy), in_gb(needed), in_gb(needed - memory), fabric.spec().gpu.id,
        remedy(collectives, model, job)));
  }
  fastest->gpus = gpus_by_wiring(fabric);
  fastest->warnings.add(model.warnings);
  fastest->warnings.add("training is not validated against measured runs");
  if (job.batch_tokens / fastest->data_parallel < job.sequence) {
    fastest->warnings.add(
        fmt::format("a batch of {} tokens is less than one sequence for each of {} data-parallel "
                    "ranks, so some idle; the batch counts the tokens of all GPUs together",
                    job.batch_tokens, fastest->data_parallel));
  }
  return *fastest;
}

}  // namespace fabricast
