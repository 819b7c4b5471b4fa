#include "scenarios/workloads/serving/exchanges.hpp"

namespace fabricast {
namespace {

/// The fabric's settings, with the engine's library, NCCL version and launch mode as defaults.
CollectiveSettings settings_for(const ServingSetup& setup, const FabricSpec& fabric) {
  CollectiveSettings settings = fabric.collectives;
  settings.library = settings.library.value_or(setup.profile->library);
  settings.version = settings.version.value_or(setup.profile->nccl);
  settings.launch =
      settings.launch.value_or(setup.settings.cuda_graphs ? Launch::graph : Launch::process);
  return settings;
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

class Planner {
 public:
  Planner(const ServingSetup& setup, const CollectiveCache& collectives, const Activity& activity)
      : setup_(setup),
        collectives_(collectives),
        settings_(settings_for(setup, collectives.fabric().spec())),
        groups_(busy_groups(setup, activity)),
        token_(bf16_size * setup.model.hidden) {}

  [[nodiscard]] StageExchanges of_stage(int stage) const {
    StageExchanges planned;
    if (setup_.settings.attention_dp) {
      for (std::size_t kind = 0; const LayerShard& layer : setup_.shards) {
        const double layers = setup_.stages[stage].kind_counts[kind++];
        if (layer.experts) {
          add_dispatch(planned.by_routed, *layer.experts, layers);
        }
      }
    } else {
      // One after each block, and a share of the embedding's.
      add_reductions(planned.by_tokens,
                     setup_.stages[stage].layers * (2 + 1.0 / setup_.model.depth()));
    }
    if (stage + 1 < setup_.pp) {
      add_handover(planned.by_tokens);
    } else if (setup_.head_ranks() > 1) {
      add(planned.by_sampled, Operation::all_gather, bf16_size * setup_.model.vocab, 1);
    }
    return planned;
  }

 private:
  void add(std::vector<Exchange>& to, Operation operation, Bytes size, double times) const {
    if (setup_.tp > 1 && times > 0) {
      to.push_back({&collectives_.curve(groups_, settings_, operation), size, times});
    }
  }

  void add_reductions(std::vector<Exchange>& to, double times) const {
    if (setup_.settings.sequence_parallel) {
      add(to, Operation::reduce_scatter, token_, times);
      add(to, Operation::all_gather, token_, times);
    } else {
      add(to, Operation::all_reduce, token_, times);
    }
  }

  /// Under attention data parallelism, tokens go to their experts and come back.
  void add_dispatch(std::vector<Exchange>& to, const ExpertLayer& experts, double layers) const {
    const DataType arithmetic = arithmetic_for(collectives_.fabric().spec().gpu, experts.type);
    const Bytes back = bf16_size * experts.hidden;
    const Bytes out =
        setup_.profile->quantises_dispatch ? element_size(arithmetic) * experts.hidden : back;
    if (setup_.profile->dispatches_all_to_all && setup_.ep == setup_.tp &&
        experts.experts_per_token < setup_.ep) {
      const double copies = 1.0 * experts.experts_per_token / setup_.tp;
      add(to, Operation::all_to_all, out * copies, layers);
      add(to, Operation::all_to_all, back * copies, layers);
    } else {
      add(to, Operation::all_gather, out, layers);
      add(to, Operation::reduce_scatter, back, layers);
    }
  }

  /// Each GPU sends its slice of the hidden state, and the next stage gathers the slices.
  void add_handover(std::vector<Exchange>& to) const {
    const Bytes state = token_ * (setup_.profile->sends_residual ? 2 : 1);
    const std::vector<GpuList> pairs = slowest_boundary(collectives_.fabric(), setup_);
    to.push_back(
        {&collectives_.curve(pairs, settings_, Operation::send), state / setup_.head_ranks(), 1});
    add(to, Operation::all_gather, state, setup_.head_ranks() > 1 ? 1 : 0);
  }

  const ServingSetup& setup_;
  const CollectiveCache& collectives_;
  CollectiveSettings settings_;
  std::vector<GpuList> groups_;
  Bytes token_;
};

}  // namespace

std::vector<StageExchanges> plan_exchanges(const ServingSetup& setup,
                                           const CollectiveCache& collectives,
                                           const Activity& activity) {
  const Planner planner(setup, collectives, activity);
  std::vector<StageExchanges> stages(setup.pp);
  for (int stage = 0; stage < setup.pp; ++stage) {
    stages[stage] = planner.of_stage(stage);
  }
  return stages;
}

}  // namespace fabricast
