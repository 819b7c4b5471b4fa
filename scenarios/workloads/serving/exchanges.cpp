#include "scenarios/workloads/serving/exchanges.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {
namespace {

/// The fabric's settings, with the engine's library, NCCL version and launch mode as defaults.
CollectiveSettings settings_for(const ServingSetup& setup, const FabricSpec& fabric) {
  CollectiveSettings settings = fabric.collectives;
  settings.library = settings.library.value_or(setup.profile->library);
  settings.version = settings.version.value_or(setup.profile->nccl);
  // An engine with no version is the newest.
  settings.engine_version =
      settings.engine_version.value_or(setup.engine.version.value_or(Version{9999}));
  settings.in_pipeline = setup.pp > 1;
  if (setup.model.experts() > 0 && !setup.settings.attention_dp) {
    settings.moe_token = bytes(2) * setup.model.hidden;
  }
  settings.launch =
      settings.launch.value_or(setup.settings.cuda_graphs ? Launch::graph : Launch::process);
  if (!settings.engine_version && settings.library == setup.profile->library) {
    settings.engine_version = setup.engine.version.value_or(setup.profile->newest);
  }
  settings.in_pipeline = setup.pp > 1;
  const bool has_experts =
      std::ranges::any_of(setup.shards, [](auto& layer) { return layer.experts.has_value(); });
  settings.moe_token =
      has_experts && !setup.settings.attention_dp ? bf16_size * setup.model.hidden : Bytes();
  return settings;
}

/// Each group cut into consecutive ones of `size` GPUs.
std::vector<GpuList> subgroups(const std::vector<GpuList>& groups, int size) {
  std::vector<GpuList> all;
  for (const GpuList& group : groups) {
    for (auto first = group.begin(); first != group.end(); first += size) {
      all.emplace_back(first, first + size);
    }
  }
  return all;
}

}  // namespace

ExchangePlanner::ExchangePlanner(const ServingSetup& setup, const CollectiveCache& collectives,
                                 const Activity& activity)
    : setup_(setup),
      collectives_(collectives),
      settings_(settings_for(setup, collectives.fabric().spec())),
      activity_(activity),
      token_(bf16_size * setup.model.hidden) {
  for (int replica = 0; replica < activity.replicas; ++replica) {
    for (int busy = 0; busy < activity.stages; ++busy) {
      busy_groups_.push_back(setup.gpus_of(replica, busy * setup.pp / activity.stages));
    }
  }
}

std::vector<Distance> ExchangePlanner::distances(const GpuList& from, const GpuList& to) const {
  std::vector<Distance> all(from.size());
  std::ranges::transform(from, to, all.begin(), [&](int src, int dst) {
    return distance_between(collectives_.fabric(), src, dst);
  });
  return all;
}

ExchangePlanner::Seat ExchangePlanner::seat_of(int replica, int stage) {
  const int group = replica * activity_.stages + ((stage + 1) * activity_.stages - 1) / setup_.pp;
  const GpuList own = setup_.gpus_of(replica, stage);
  const auto ring_of = [&](const GpuList& gpus) {
    GpuList next = gpus;
    std::ranges::rotate(next, next.begin() + 1);
    return distances(gpus, next);
  };
  if (setup_.tp == 1 || own == busy_groups_[group] ||
      ring_of(own) == ring_of(busy_groups_[group])) {
    return {&busy_groups_, group};
  }
  std::vector<GpuList>& groups = other_groups_.emplace_back(busy_groups_);
  groups[group] = own;
  return {&groups, group};
}

void ExchangePlanner::add(std::vector<Exchange>& to, const Seat& seat, int ranks,
                          Operation operation, Bytes size, double times) const {
  if (ranks > 1 && times > 0 && size > Bytes()) {
    const CollectiveCurve& curve =
        ranks == setup_.tp
            ? collectives_.curve(*seat.groups, settings_, operation)
            : collectives_.curve(subgroups(*seat.groups, ranks), settings_, operation);
    to.push_back({&curve, seat.group * (setup_.tp / ranks), size, times});
  }
}

void ExchangePlanner::add_reductions(std::vector<Exchange>& to, const Seat& seat,
                                     double times) const {
  if (setup_.settings.sequence_parallel) {
    add(to, seat, setup_.head_ranks(), Operation::reduce_scatter, token_, times);
    add(to, seat, setup_.head_ranks(), Operation::all_gather, token_, times);
  } else {
    add(to, seat, setup_.head_ranks(), Operation::all_reduce, token_, times);
  }
}

/// Under attention data parallelism, tokens go to their experts and come back.
void ExchangePlanner::add_dispatch(std::vector<Exchange>& to, const Seat& seat,
                                   const ExpertLayer& experts, double layers) const {
  const Fabric& fabric = collectives_.fabric();
  const EngineProfile& engine = *setup_.profile;
  const GpuList& gpus = (*seat.groups)[seat.group];
  const int tp = setup_.tp;
  const bool all_to_all = tp > 1 && setup_.ep == tp &&
                          setup_.settings.all_to_all.value_or(
                              engine.all_to_all_over_nvlink &&
                              fabric.path_class(gpus.front(), gpus.back()) == PathClass::nvl);
  const Bytes back = bf16_size * experts.hidden;
  const Bytes out =
      engine.quantises_dispatch || all_to_all
          ? element_size(arithmetic_for(fabric.spec().gpu, experts.type)) * experts.hidden
          : back;
  if (all_to_all) {
    // A token goes once to each rank that has any of its experts.
    const double reached = 1 - std::pow(1 - 1.0 / tp, experts.experts_per_token);
    add(to, seat, tp, Operation::all_to_all, out * reached, layers);
    add(to, seat, tp, Operation::all_to_all, back * reached, layers);
  } else {
    const bool scatters = !engine.splits_dense_mlps || setup_.ep == tp;
    add(to, seat, tp, Operation::all_gather, out, layers);
    add(to, seat, tp, scatters ? Operation::reduce_scatter : Operation::all_reduce, back, layers);
  }
}

/// Each GPU sends its slice of the hidden state to its counterpart, and the next stage gathers the
/// slices. A stage sends for a small part of its time, so each boundary is timed alone.
void ExchangePlanner::add_handover(std::vector<Exchange>& to, int replica, int stage) {
  const int streams = setup_.model.residual_streams;
  const Bytes state = token_ * (streams == 1 && setup_.profile->sends_residual ? 2 : streams);
  const GpuList senders = setup_.gpus_of(replica, stage);
  const GpuList receivers = setup_.gpus_of(replica, stage + 1);
  const CollectiveCurve*& curve = boundaries_[distances(senders, receivers)];
  if (curve == nullptr) {
    std::vector<GpuList> pairs(senders.size());
    std::ranges::transform(senders, receivers, pairs.begin(),
                           [](int a, int b) { return GpuList{a, b}; });
    curve = &collectives_.curve(pairs, settings_, Operation::send);
  }
  to.push_back({curve, std::nullopt, state / setup_.head_ranks(), 1});
  add(to, seat_of(replica, stage + 1), setup_.head_ranks(), Operation::all_gather, state, 1);
}

/// The GPUs gather their queries, attend to their own tokens, and combine the outputs by their
/// softmax sums. Prefill gathers the cached context instead.
void ExchangePlanner::add_context_parallel(StageExchanges& to, const Seat& seat,
                                           const LayerShard& layer, double layers) const {
  const int ranks = setup_.settings.dcp;
  const AttentionHeads& heads = layer.attention.front().decode;
  const Bytes vectors = bf16_size * heads.heads * heads.head_dim;
  add(to.by_decoded, seat, ranks, Operation::all_gather, vectors, layers);
  add(to.by_decoded, seat, ranks, Operation::all_gather, fp32_size * heads.heads * ranks, layers);
  add(to.by_decoded, seat, ranks, Operation::reduce_scatter, vectors, layers);
  add(to.by_earlier, seat, ranks, Operation::all_gather, layer.cache.per_token * ranks, layers);
}

StageExchanges ExchangePlanner::of_stage(int replica, int stage) {
  const Seat seat = seat_of(replica, stage);
  StageExchanges planned;
  // The embedding table is split as a block is.
  double reductions = stage == 0 ? 1 : 0;
  for (std::size_t kind = 0; const LayerShard& layer : setup_.shards) {
    const double layers = setup_.stages[stage].kind_counts[kind++];
    if (!layer.attention.empty()) {
      add_context_parallel(planned, seat, layer, layers);
    }
    if (layer.experts && setup_.settings.attention_dp) {
      add_dispatch(planned.by_routed, seat, *layer.experts, layers);
    } else if (setup_.gathers_for(layer)) {
      add(planned.by_routed, seat, setup_.tp, Operation::all_gather, token_, layers);
      add(planned.by_routed, seat, setup_.tp, Operation::reduce_scatter, token_, layers);
    } else {
      reductions += layers;
      add(planned.by_tokens, seat, setup_.head_ranks(), Operation::all_reduce, layer.norm_reduction,
          layers);
    }
  }
  add_reductions(planned.by_tokens, seat, reductions);
  if (stage + 1 < setup_.pp) {
    add_handover(planned.by_tokens, replica, stage);
  } else {
    add(planned.by_sampled, seat, setup_.dense_ranks(), Operation::all_gather,
        bf16_size * setup_.model.vocab, 1);
  }
  return planned;
}

std::vector<StageExchanges> ExchangePlanner::of_replica(int replica) {
  std::vector<StageExchanges> stages(setup_.pp);
  for (int stage = 0; stage < setup_.pp; ++stage) {
    stages[stage] = of_stage(replica, stage);
  }
  return stages;
}

bool take_as_long(const std::vector<StageExchanges>& a, const std::vector<StageExchanges>& b,
                  double tokens) {
  const auto alike = [&](const Exchange& one, const Exchange& other) {
    constexpr double tolerance = 0.005;
    return std::ranges::all_of(std::array{tiny_message, one.size * tokens}, [&](Bytes size) {
      return std::abs(in_seconds(one.time(size) - other.time(size))) <=
             tolerance * in_seconds(one.time(size));
    });
  };
  return std::ranges::equal(a, b, [&](const StageExchanges& one, const StageExchanges& other) {
    return std::ranges::equal(one.by_tokens, other.by_tokens, alike) &&
           std::ranges::equal(one.by_routed, other.by_routed, alike);
  });
}

}  // namespace fabricast
