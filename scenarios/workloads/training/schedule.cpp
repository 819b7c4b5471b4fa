#include "scenarios/workloads/training/schedule.hpp"

#include <algorithm>
#include <map>

#include "scenarios/workloads/training/costs.hpp"

namespace fabricast {
namespace {

using TaskId = StepGraph::TaskId;
using Latest = std::optional<TaskId>;

/// What all stages of a step share.
struct StepContext {
  const CollectiveCache& collectives;
  const Partition& whole;
  const MicroBatches& batches;
  TrainingCosts costs;
  /// One for each of the partition's blocks.
  std::vector<BlockTimes> times;
  StepGraph graph;

  [[nodiscard]] const CollectiveCurve& curve(const std::vector<GpuList>& groups,
                                             Operation operation) const {
    return collectives.curve(groups, collectives.fabric().spec().collectives, operation);
  }
};

/// One micro-batch's way through a stage in one direction, for the sends that join stages.
struct Pass {
  TaskId first = 0;
  TaskId last = 0;
};

/// Issues one stage's tasks to four streams, each of which runs in order: the host, kernels,
/// tensor-parallel collectives and data-parallel ones.
class StageSchedule {
 public:
  StageSchedule(StepContext& step, int position)
      : step_(step),
        whole_(step.whole),
        trainer_(*whole_.trainer),
        units_(whole_.stages[position].units),
        label_{.stage = position},
        tensor_groups_(whole_.ranks),
        data_groups_(whole_.job.tp) {
    for (int index = 0; const int gpu : whole_.stages[position].gpus) {
      tensor_groups_[index / whole_.job.tp].push_back(gpu);
      data_groups_[index++ % whole_.job.tp].push_back(gpu);
    }
    const int count = step.batches.count;
    const int ahead = std::min(count, whole_.job.pp - 1 - position);
    for (int turn = 0; turn < count + ahead; ++turn) {
      if (turn < count) {
        forwards.push_back(forward(turn));
      }
      if (turn >= ahead) {
        backwards.push_back(backward(turn - ahead));
      }
    }
    finish();
  }

  /// By micro-batch.
  std::vector<Pass> forwards;
  std::vector<Pass> backwards;

 private:
  Pass forward(int micro_batch) {
    const TaskId first = begin_pass(micro_batch);
    const bool gathers = whole_.shards(Strategy::fsdp) || (micro_batch == 0 && gathers_late());
    Latest weights = gathers ? gather(units_.front()) : Latest();
    for (std::size_t index = 0; index < units_.size(); ++index) {
      const Latest prefetched =
          gathers && index + 1 < units_.size() ? gather(units_[index + 1]) : Latest();
      begin_unit(units_[index], 1, weights);
      forward_blocks(units_[index], StepActivity::forward);
      weights = prefetched;
    }
    return {first, *computed_};
  }

  Pass backward(int micro_batch) {
    const TaskId first = begin_pass(micro_batch);
    const MicroBatches& batches = step_.batches;
    const bool gathers = whole_.shards(Strategy::fsdp);
    const bool reduces_each = whole_.shards(Strategy::zero2) && !batches.holds_gradients;
    const bool reduces = reduces_each || (whole_.ranks > 1 && micro_batch + 1 == batches.count);
    // The output head is still gathered from the forward pass, and the embedding needs no weights.
    const auto weights_of = [&](const TrainedUnit& unit) {
      return gathers && unit.is_layer ? gather(unit) : Latest();
    };
    Latest weights = weights_of(units_.back());
    for (std::size_t index = units_.size(); index-- > 0;) {
      const TrainedUnit& unit = units_[index];
      const Latest prefetched = index > 0 ? weights_of(units_[index - 1]) : Latest();
      const bool recomputes = unit.is_layer && batches.recompute != Recompute::none;
      begin_unit(unit, recomputes ? 3 : 2, weights);
      if (recomputes) {
        forward_blocks(unit, StepActivity::recompute);
      }
      backward_blocks(unit, reduces);
      weights = prefetched;
    }
    const TaskId last = *computed_;
    reduce_bucket();
    return {first, last};
  }

  /// The optimiser waits for all gradients, and ZeRO then hands out the shards that it updated.
  void finish() {
    double trained = 0;
    for (const TrainedUnit& unit : units_) {
      trained += unit.trained;
    }
    label_.unit = {};
    const bool sharded = whole_.shards(Strategy::zero1);
    compute(StepActivity::optimiser, step_.costs.optimiser(trained / (sharded ? whole_.ranks : 1)),
            exchanged_);
    if (sharded && !whole_.shards(Strategy::fsdp) && !gathers_late()) {
      exchange_data(StepActivity::weights, Operation::all_gather, bf16_size * trained);
    }
  }

  /// Whether ZeRO's new weights are gathered in the next step's first forward pass.
  [[nodiscard]] bool gathers_late() const {
    return whole_.shards(Strategy::zero1) && trainer_.overlaps_weights;
  }

  TaskId begin_pass(int micro_batch) {
    label_.micro_batch = micro_batch;
    return compute(StepActivity::forward, Duration());
  }

  /// The host launches a layer while the GPU works on the one before.
  void begin_unit(const TrainedUnit& unit, double passes, Latest weights) {
    label_.unit = unit.name;
    if (unit.is_layer && step_.costs.launch() > Duration()) {
      launched_ =
          step_.graph.add_work(labelled(StepActivity::launch), step_.costs.launch() * passes,
                               {launched_, before_last_unit_});
    }
    before_last_unit_ = computed_;
    computed_ =
        step_.graph.add_work(labelled(StepActivity::forward), {}, {computed_, launched_, weights});
  }

  void forward_blocks(const TrainedUnit& unit, StepActivity activity) {
    // Selective recomputation keeps what the collectives gave.
    const bool exchanges =
        activity == StepActivity::forward || step_.batches.recompute == Recompute::full;
    for (const int kind : unit.blocks) {
      const BlockTimes& times = step_.times[kind];
      const bool split = exchanges && is_split(kind);
      if (split && trainer_.sequence_parallel) {
        computed_ = exchange_tensor(Operation::all_gather);
      }
      compute(activity, activity == StepActivity::forward ? times.forward : times.recompute);
      if (split && unit.is_layer) {
        computed_ = reduce_tensor();
      }
    }
  }

  void backward_blocks(const TrainedUnit& unit, bool reduces) {
    for (auto kind = unit.blocks.rbegin(); kind != unit.blocks.rend(); ++kind) {
      backward_block(*kind, unit.is_layer);
      bucket_ += trainer_.reduced_size * (reduces ? whole_.blocks[*kind].trained : 0);
      const bool is_full = whole_.shards(Strategy::fsdp)
                               ? kind + 1 == unit.blocks.rend()
                               : trainer_.overlaps_gradients && bucket_ >= trainer_.bucket;
      if (is_full) {
        reduce_bucket();
      }
    }
  }

  void backward_block(int kind, bool in_layer) {
    const BlockTimes& times = step_.times[kind];
    const bool split = is_split(kind);
    if (split && in_layer && trainer_.sequence_parallel) {
      computed_ = exchange_tensor(Operation::all_gather);
    }
    if (!split || !trainer_.overlaps_input_gradient) {
      compute(StepActivity::backward,
              times.backward_before + times.input_gradient + times.weight_gradient);
      computed_ = split ? reduce_tensor() : computed_;
      return;
    }
    compute(StepActivity::backward, times.backward_before);
    // Only a slice of the block's input was kept, and its weights' gradient needs all of it.
    const Latest input =
        trainer_.sequence_parallel ? exchange_tensor(Operation::all_gather) : Latest();
    compute(StepActivity::backward, times.input_gradient);
    const Latest reduced = reduce_tensor();
    compute(StepActivity::backward, times.weight_gradient, input);
    compute(StepActivity::backward, Duration(), reduced);
  }

  [[nodiscard]] bool is_split(int kind) const {
    return whole_.job.tp > 1 && !whole_.blocks[kind].shard.matrices.empty();
  }

  [[nodiscard]] StepGraph::Label labelled(StepActivity activity) const {
    return {activity, label_.stage, label_.micro_batch, label_.unit};
  }

  TaskId compute(StepActivity activity, Duration length, Latest after = {}) {
    computed_ = step_.graph.add_work(labelled(activity), length, {computed_, after});
    return *computed_;
  }

  Latest exchange_tensor(Operation operation) {
    return tensor_exchanged_ = step_.graph.add_collective(
               labelled(StepActivity::tensor), curve(tensor_groups_, operation, tensor_curves_),
               whole_.hidden_state * step_.batches.tokens, {computed_, tensor_exchanged_});
  }

  Latest reduce_tensor() {
    return exchange_tensor(trainer_.sequence_parallel ? Operation::reduce_scatter
                                                      : Operation::all_reduce);
  }

  Latest exchange_data(StepActivity activity, Operation operation, Bytes size) {
    if (size > Bytes()) {
      exchanged_ = step_.graph.add_collective(labelled(activity),
                                              curve(data_groups_, operation, data_curves_), size,
                                              {computed_, exchanged_});
    }
    return exchanged_;
  }

  Latest gather(const TrainedUnit& unit) {
    const bool narrow =
        unit.is_layer && trainer_.gathers_fp8 && whole_.job.precision == Precision::fp8;
    label_.unit = unit.name;
    return exchange_data(StepActivity::weights, Operation::all_gather,
                         element_size(narrow ? DataType::fp8 : DataType::bf16) *
                             (whole_.shards(Strategy::fsdp) ? unit.parameters : unit.trained));
  }

  void reduce_bucket() {
    exchange_data(
        StepActivity::gradients,
        whole_.shards(Strategy::zero1) ? Operation::reduce_scatter : Operation::all_reduce,
        bucket_);
    bucket_ = {};
  }

  /// Asking the cache means comparing lists of GPUs, which is too slow for every task.
  using Curves = std::map<Operation, const CollectiveCurve*>;
  const CollectiveCurve& curve(const std::vector<GpuList>& groups, Operation operation,
                               Curves& known) const {
    const CollectiveCurve*& found = known[operation];
    found = found != nullptr ? found : &step_.curve(groups, operation);
    return *found;
  }

  StepContext& step_;
  const Partition& whole_;
  const Trainer& trainer_;
  const std::vector<TrainedUnit>& units_;
  StepGraph::Label label_;
  std::vector<GpuList> tensor_groups_;
  std::vector<GpuList> data_groups_;
  Curves tensor_curves_;
  Curves data_curves_;
  // The latest task of each stream.
  Latest launched_;
  Latest computed_;
  Latest tensor_exchanged_;
  Latest exchanged_;
  Latest before_last_unit_;
  /// Gradients that wait to be reduced.
  Bytes bucket_;
};

/// Each GPU of a stage sends its micro-batches' hidden state, or its gradient, to its peer in the
/// other stage.
void add_sends(StepContext& step, int from, int to, const std::vector<Pass>& sent,
               const std::vector<Pass>& received) {
  const std::vector<TrainingStage>& stages = step.whole.stages;
  std::vector<GpuList> pairs;
  pairs.reserve(stages[from].gpus.size());
  for (std::size_t index = 0; index < stages[from].gpus.size(); ++index) {
    pairs.push_back({stages[from].gpus[index], stages[to].gpus[index]});
  }
  const CollectiveCurve& curve = step.curve(pairs, Operation::send);
  Latest send;
  for (int batch = 0; batch < step.batches.count; ++batch) {
    send = step.graph.add_collective(
        {StepActivity::pipeline, from, batch, from < to ? "on" : "back"}, curve,
        step.whole.kept_state * step.batches.tokens, {sent[batch].last, send});
    step.graph.add_dependency(received[batch].first, *send);
  }
}

}  // namespace

StepGraph schedule_step(const CollectiveCache& collectives, const Parameters& parameters,
                        const Partition& whole, const MicroBatches& batches) {
  StepContext step{.collectives = collectives,
                   .whole = whole,
                   .batches = batches,
                   .costs = {collectives.fabric().spec(), parameters, whole},
                   .graph = {collectives.fabric(), whole.job.pp,
                             parameters.get("overlap_loss", whole.trainer->parameters)}};
  for (const TrainedBlock& block : whole.blocks) {
    step.times.push_back(step.costs.block(block, batches));
  }
  std::vector<StageSchedule> stages;
  stages.reserve(whole.job.pp);
  for (int position = 0; position < whole.job.pp; ++position) {
    stages.emplace_back(step, position);
  }
  for (int later = 1; later < whole.job.pp; ++later) {
    add_sends(step, later - 1, later, stages[later - 1].forwards, stages[later].forwards);
    add_sends(step, later, later - 1, stages[later].backwards, stages[later - 1].backwards);
  }
  return std::move(step.graph);
}

}  // namespace fabricast
