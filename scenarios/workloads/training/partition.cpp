#include "scenarios/workloads/training/partition.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

namespace fabricast {
namespace {

constexpr Bytes context_and_libraries = gigabytes(1.5);
/// The softmax's output, its dropout mask and the result (Korthikanti et al. 2022).
constexpr Bytes kept_per_score = bytes(5);
constexpr double loss_chunks = 8;

/// A block keeps its input and its norm's output, and all that its matrices read and write inside.
TrainedBlock layer_block(LayerShard shard, const Partition& whole, double hidden) {
  double widths = 0;
  for (const Gemm& matrix : shard.matrices) {
    widths += matrix.inputs + matrix.outputs;
  }
  double inner = std::max(0.0, widths - 2 * hidden);
  if (const std::optional<ExpertLayer>& experts = shard.experts) {
    inner += experts->experts_per_token *
             (experts->parameters() / experts->hidden + 2.0 * experts->hidden);
  }
  TrainedBlock block{
      .parameters = shard.parameters(),
      .trained = whole.job.lora_rank > 0 ? whole.job.lora_rank * widths : shard.parameters(),
      .activations = 2 * whole.kept_state + bf16_size * inner};
  if (whole.trainer->attention == AttentionKernel::unfused) {
    for (const AttentionPass& pass : shard.attention) {
      block.scores += pass.prefill.heads * whole.job.sequence;
    }
  }
  block.shard = std::move(shard);
  return block;
}

/// The model's kinds in their order, then the embedding and the output head.
std::vector<TrainedBlock> blocks_of(const Model& model, const Partition& whole) {
  const TrainingJob& job = whole.job;
  const DataType type = job.precision == Precision::fp8 ? DataType::fp8 : DataType::bf16;
  std::vector<TrainedBlock> blocks;
  for (LayerShard& shard : model.shards(
           {.tp = 1.0 * job.tp, .expert_tp = job.tp, .weights = {type, type, type, type}})) {
    blocks.push_back(layer_block(std::move(shard), whole, model.hidden));
  }
  const auto add_table = [&](double parameters) -> TrainedBlock& {
    return blocks.emplace_back(
        TrainedBlock{.parameters = parameters, .trained = job.lora_rank > 0 ? 0 : parameters});
  };
  const double words = 1.0 * model.vocab / job.tp;
  add_table(words * model.hidden + model.extra_embeddings / job.tp);
  // The last stage of a pipeline needs its own copy of a tied table.
  TrainedBlock& head = add_table(model.tied_embeddings && job.pp == 1 ? 0 : words * model.hidden);
  head.shard.add_matrix(words, model.hidden, DataType::bf16);
  head.activations = (whole.trainer->chunked_loss ? bf16_size : fp32_size) * words;
  return blocks;
}

/// The first layer of each stage, and then the depth.
std::vector<int> stage_bounds(const Model& model, int stages, bool balanced) {
  const int depth = model.depth();
  const double head = 1.0 * model.vocab * model.hidden;
  const double head_layers = balanced ? head * depth / (count_parameters(model).active - head) : 0;
  std::vector<int> bounds{0};
  for (int stage = 1; stage < stages; ++stage) {
    const auto even = static_cast<int>(std::lround((depth + head_layers) * stage / stages));
    bounds.push_back(std::clamp(even, bounds.back() + 1, depth - (stages - stage)));
  }
  bounds.push_back(depth);
  return bounds;
}

TrainedUnit unit_of(std::string name, bool is_layer, std::vector<int> kinds,
                    const std::vector<TrainedBlock>& blocks) {
  std::erase(kinds, Layer::absent);
  TrainedUnit unit{std::move(name), is_layer, std::move(kinds)};
  for (const int kind : unit.blocks) {
    unit.parameters += blocks[kind].parameters;
    unit.trained += blocks[kind].trained;
  }
  return unit;
}

/// For each token of a micro-batch, with `in_flight` of them between their two passes.
Bytes activations_of(const Partition& whole, const TrainingStage& stage, Recompute recompute,
                     int in_flight) {
  const Trainer& trainer = *whole.trainer;
  Bytes kept;
  // Alive only while one unit is at work: its logits, or what it computes again.
  Bytes passing;
  for (const TrainedUnit& unit : stage.units) {
    Bytes plain;
    Bytes all;
    for (const int kind : unit.blocks) {
      const TrainedBlock& block = whole.blocks[kind];
      plain += block.activations;
      all += block.activations * trainer.kept + kept_per_score * block.scores;
    }
    if (unit.is_layer) {
      const Bytes own = recompute == Recompute::none        ? all
                        : recompute == Recompute::selective ? plain * trainer.selective_kept
                                                            : whole.kept_state;
      kept += own;
      passing = std::max(passing, all - own);
    } else {
      passing = std::max(passing, plain / (trainer.chunked_loss ? loss_chunks : 1));
    }
  }
  return kept * in_flight + passing;
}

TrainingMemory memory_of(const Partition& whole, int position, const MicroBatches& batches) {
  const TrainingStage& stage = whole.stages[position];
  double weights = 0;
  double trained = 0;
  double largest_layer = 0;
  for (const TrainedUnit& unit : stage.units) {
    weights += unit.parameters + (whole.job.lora_rank > 0 ? unit.trained : 0);
    trained += unit.trained;
    largest_layer = std::max(largest_layer, unit.is_layer ? unit.parameters : 0);
  }
  const auto ways = [&](Strategy least) { return whole.shards(least) ? whole.ranks : 1; };
  // One forward, one backward: a stage is ahead by one micro-batch for each stage from it on.
  const int in_flight = std::min(batches.count, whole.job.pp - position);
  return {.weights = bf16_size * weights / ways(Strategy::fsdp),
          .gradients = whole.trainer->gradient_size * trained /
                       (batches.holds_gradients ? 1 : ways(Strategy::zero2)),
          .optimiser = whole.trainer->optimiser_size * trained / ways(Strategy::zero1),
          .activations =
              activations_of(whole, stage, batches.recompute, in_flight) * batches.most_tokens,
          // The layer at work and the one being prefetched.
          .buffers = context_and_libraries +
                     bf16_size * (whole.shards(Strategy::fsdp) ? 2 * largest_layer : 0)};
}

/// A sequence is never split, so the step waits for a rank with one more than the others. A short
/// last sequence goes to a rank with the fewest.
double busiest_share(const TrainingJob& job, int ranks) {
  const int whole = job.batch_tokens / job.sequence;
  const int each = whole / ranks;
  return 1.0 * each * job.sequence +
         (whole % ranks > 0 ? job.sequence : job.batch_tokens % job.sequence);
}

}  // namespace

Partition::Partition(const Model& model, TrainingJob given, const GpuList& gpus)
    : job(std::move(given)),
      trainer(&find_trainer(job.trainer)),
      ranks(static_cast<int>(gpus.size()) / (job.tp * job.pp)),
      hidden_state(bf16_size * model.hidden),
      kept_state(hidden_state * model.residual_streams /
                 (trainer->sequence_parallel ? job.tp : 1)) {
  blocks = blocks_of(model, *this);
  const std::vector<int> bounds = stage_bounds(model, job.pp, trainer->balances_stages);
  const auto embedding = static_cast<int>(model.kinds.size());
  const std::ptrdiff_t each = std::ssize(gpus) / job.pp;
  for (int position = 0; position < job.pp; ++position) {
    TrainingStage& stage = stages.emplace_back();
    stage.gpus.assign(gpus.begin() + position * each, gpus.begin() + (position + 1) * each);
    if (position == 0) {
      stage.units.push_back(unit_of("embedding", false, {embedding}, blocks));
    }
    for (int layer = bounds[position]; layer < bounds[position + 1]; ++layer) {
      const auto [mixer, feed_forward] = model.layers[layer];
      stage.units.push_back(
          unit_of(fmt::format("layer {}", layer), true, {mixer, feed_forward}, blocks));
    }
  }
  stages.back().units.push_back(unit_of("output head", false, {embedding + 1}, blocks));
}

bool Partition::has_unmeasured_layers() const {
  return std::ranges::any_of(blocks, [](const TrainedBlock& block) {
    return block.shard.experts || block.shard.recurrence;
  });
}

int Partition::sequences() const {
  return static_cast<int>(std::ceil(busiest_share(job, ranks) / job.sequence));
}

MicroBatches Partition::split(int count, Recompute recompute) const {
  const double share = busiest_share(job, ranks);
  return {.count = count,
          .tokens = share / count,
          .most_tokens = std::min(share, std::ceil(1.0 * sequences() / count) * job.sequence),
          .recompute = recompute};
}

TrainingMemory Partition::memory(const MicroBatches& batches) const {
  TrainingMemory most;
  for (int position = 0; position < job.pp; ++position) {
    const TrainingMemory own = memory_of(*this, position, batches);
    most = own.total() > most.total() ? own : most;
  }
  return most;
}

}  // namespace fabricast
