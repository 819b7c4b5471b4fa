#include "scenarios/workloads/serving/setup.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "scenarios/workloads/serving/speculation.hpp"

namespace fabricast {
namespace {

/// "1, 2, 4, 8".
std::string sizes_up_to(int highest, const std::function<bool(int)>& allowed) {
  std::vector<std::string> sizes;
  for (int size = 1; size <= highest; ++size) {
    if (allowed(size)) {
      sizes.push_back(std::to_string(size));
    }
  }
  return join(sizes, ", ");
}

/// The prefill workers take GPUs from the same list, before the decode workers if their groups are
/// larger, so that no group straddles two servers needlessly.
void place_on_gpus(const Fabric& fabric, const Layout& layout, const GpuList& by_wiring,
                   ServingSetup& setup, GpuList& for_prefill) {
  fabric.check_gpus(layout.gpus, "--gpus");
  const bool listed = !layout.gpus.empty();
  const int available = listed ? static_cast<int>(layout.gpus.size()) : fabric.gpu_count();
  const std::string source = listed ? "--gpus lists" : fabric.spec().id + " has";
  if (std::min({layout.tp.value_or(1), layout.pp, layout.ep, layout.replicas}) < 1) {
    throw InputError("tp, pp, ep and replicas must each be at least 1");
  }
  ServingSettings& settings = setup.settings;
  const std::int64_t groups = std::int64_t{layout.pp} * layout.replicas;
  const std::int64_t prefill_groups =
      settings.separates_prefill() ? settings.prefill_replicas.value_or(1) : 0;
  const std::int64_t each = settings.prefill_tp
                                ? (available - prefill_groups * *settings.prefill_tp) / groups
                                : available / (groups + prefill_groups);
  setup.tp = layout.tp.value_or(static_cast<int>(std::max<std::int64_t>(1, each)));
  const int prefill_tp = settings.prefill_tp.value_or(setup.tp);
  const std::int64_t prefilling = prefill_groups * prefill_tp;
  const std::int64_t needed = groups * setup.tp + prefilling;
  if (needed > available || (listed && needed < available)) {
    throw InputError(
        listed ? "--gpus" : "--tp",
        fmt::format("tp {} x pp {} x replicas {}{} takes {} GPUs, but {} {}; {}", setup.tp,
                    layout.pp, layout.replicas,
                    prefilling > 0 ? fmt::format(", with {} for prefill,", prefilling) : "", needed,
                    source, available,
                    listed ? "list as many GPUs as the layout takes"
                           : "lower one of them, or add servers with --set cluster.nodes=N"));
  }
  setup.gpus = listed ? layout.gpus : layout.in_index_order ? first_gpus(available) : by_wiring;
  setup.gpus.resize(needed);
  const auto first =
      prefill_tp > setup.tp && !listed ? setup.gpus.begin() : setup.gpus.end() - prefilling;
  for_prefill.assign(first, first + prefilling);
  setup.gpus.erase(first, first + prefilling);
}

void check_context_split(const ServingSetup& setup) {
  const int dcp = setup.settings.dcp;
  for (const auto& kind : setup.model.kinds) {
    // Only GPUs that would hold copies of the same cache can divide it.
    const bool attends = dcp > 1 && !kind->shard({}).attention.empty();
    if (const int copies = std::max(1, setup.head_ranks() / kind->kv_heads);
        attends && copies % dcp != 0) {
      throw InputError(
          "serving.dcp",
          copies == 1
              ? fmt::format("at tp {} no two GPUs hold the same KV cache of {}, so there is none "
                            "to divide; leave this out",
                            setup.tp, setup.model.id)
              : fmt::format(
                    "{} must divide the {} GPUs that hold the same KV cache of {} at tp {}; use "
                    "one of {}",
                    dcp, copies, setup.model.id, setup.tp,
                    sizes_up_to(copies, [&](int size) { return copies % size == 0; })));
    }
  }
}

void check_split(const ServingSetup& setup, int gpus, const std::string& prefix) {
  const Model& model = setup.model;
  if (setup.settings.attention_dp && setup.tp % setup.settings.attention_tp != 0) {
    throw InputError("serving.attention_tp",
                     fmt::format("{} must divide tp {}", setup.settings.attention_tp, setup.tp));
  }
  const int ranks = setup.head_ranks();
  if (!model.splits(ranks)) {
    const auto& kind =
        **std::ranges::find_if(model.kinds, [&](const auto& it) { return !it->splits(ranks); });
    throw InputError(
        prefix + "tp",
        fmt::format(
            "tp {} does not divide the {} attention heads and {} KV heads of {}; use one of "
            "{}, and --pp or --replicas for the other GPUs",
            setup.tp, kind.heads, kind.kv_heads, model.id,
            sizes_up_to(gpus, [&](int tp) { return model.splits(tp); })));
  }
  if (setup.pp > model.depth()) {
    throw InputError("--pp", fmt::format("{} has {} layers, too few for {} stages; lower --pp",
                                         model.id, model.depth(), setup.pp));
  }
  const int experts = model.experts();
  if (setup.ep > 1 && experts == 0) {
    throw InputError(prefix + "ep",
                     fmt::format("{} has no experts to split; leave this out", model.id));
  }
  const auto splits = [&](int ep) { return setup.tp % ep == 0 && ep <= std::max(experts, 1); };
  if (!splits(setup.ep)) {
    throw InputError(
        prefix + "ep",
        fmt::format("ep {} must divide tp {} and not exceed the {} experts of {}; use "
                    "one of {}",
                    setup.ep, setup.tp, experts, model.id, sizes_up_to(setup.tp, splits)));
  }
}

std::shared_ptr<const ServingSetup> drafter_of(const ServingSetup& target) {
  ServingSetup drafter = target;
  drafter.model = *std::exchange(drafter.draft_model, std::nullopt);
  drafter.pp = 1;
  drafter.ep = drafter.model.experts() >= target.ep ? target.ep : 1;
  drafter.weights =
      target.settings.speculation == Speculation::mtp ? target.weights : drafter.model.weights;
  drafter.gpus.clear();
  for (int replica = 0;
       replica < target.replicas &&
       std::ssize(target.gpus) == std::ptrdiff_t{target.replicas} * target.pp * target.tp;
       ++replica) {
    const GpuList last = target.gpus_of(replica, target.pp - 1);
    drafter.gpus.insert(drafter.gpus.end(), last.begin(), last.end());
  }
  drafter.divide_model();
  return std::make_shared<const ServingSetup>(std::move(drafter));
}

std::shared_ptr<const ServingSetup> prefill_workers(const ServingSetup& decode, GpuList gpus,
                                                    int fabric_gpus) {
  ServingSetup prefill = decode;
  ServingSettings& settings = prefill.settings;
  prefill.tp = settings.prefill_tp.value_or(decode.tp);
  prefill.pp = 1;
  prefill.ep = settings.prefill_ep.value_or(1);
  prefill.replicas = settings.prefill_replicas.value_or(1);
  prefill.gpus = std::move(gpus);
  prefill.overlapped = prefill.profile->overlapped;
  settings.attention_dp = settings.prefill_attention_dp.value_or(false);
  settings.attention_tp = 1;
  settings.dcp = 1;
  check_split(prefill, fabric_gpus, "serving.prefill_");
  prefill.divide_model();
  return std::make_shared<const ServingSetup>(std::move(prefill));
}

/// The narrowest that has it.
ModelClass class_of(const ServingSetup& setup) {
  if (setup.model.experts() > 0) {
    return ModelClass::all;
  }
  return setup.weights == DataType::bf16 ? ModelClass::unquantised_dense : ModelClass::dense;
}

}  // namespace

GpuList ServingSetup::gpus_of(int replica, int stage) const {
  const auto first = gpus.begin() + std::ptrdiff_t{replica * pp + stage} * tp;
  return {first, first + tp};
}

Sharding ServingSetup::sharding() const {
  return {.tp = 1.0 * head_ranks(),
          .mlp_tp = 1.0 * dense_ranks(),
          .expert_tp = tp / ep,
          .ep = ep,
          .weights = model.weight_types(weights),
          .kv = kv};
}

void ServingSetup::divide_model() {
  shards = model.shards(sharding());
  for (LayerShard& shard : shards) {
    if (shard.experts) {
      shard.experts->skew = costs.routing_skew;
    }
    const int copies =
        (settings.prefix_caching ? profile->state_copies : 1) + settings.draft_tokens;
    shard.cache.per_sequence *= shard.recurrence ? copies : 1;
    shard.split_context(settings.dcp);
  }
  kind_counts = model.kind_counts(0, model.depth());
  const int spare = model.depth() % pp;
  const int first_fuller =
      profile->spare_layers == SpareLayers::first
          ? 0
          : pp - spare - (profile->spare_layers == SpareLayers::before_last ? 1 : 0);
  stages.clear();
  for (int stage = 0, first = 0; stage < pp; ++stage) {
    const int layers =
        model.depth() / pp + (stage >= first_fuller && stage < first_fuller + spare ? 1 : 0);
    stages.push_back({layers, model.kind_counts(first, layers)});
    first += layers;
  }
  drafter = draft_model ? drafter_of(*this) : nullptr;
}

bool has_latent_attention(const ServingSetup& setup) {
  return std::ranges::any_of(setup.shards, [](const LayerShard& layer) {
    return !layer.attention.empty() && layer.attention.front().decode.latent;
  });
}

ServingSetup set_up(const Fabric& fabric, const Deployment& deployment,
                    const Parameters& parameters, const GpuList& by_wiring) {
  const EngineProfile& profile = profile_of(deployment.engine);
  ServingSetup setup{.model = deployment.model,
                     .pp = deployment.layout.pp,
                     .ep = deployment.layout.ep,
                     .replicas = deployment.layout.replicas,
                     .weights = deployment.weight_type(),
                     .kv = deployment.kv_type(),
                     .engine = deployment.engine,
                     .profile = &profile,
                     .costs = costs_of(profile, parameters)};
  read_settings(fabric.spec().serving, setup.settings);
  read_settings(deployment.serving, setup.settings);
  GpuList for_prefill;
  place_on_gpus(fabric, deployment.layout, by_wiring, setup, for_prefill);
  check_split(setup, fabric.gpu_count(), "--");
  check_context_split(setup);
  set_up_speculation(setup);
  setup.divide_model();
  setup.overlapped =
      profile.overlapped && (setup.pp == 1 || profile.overlaps_pipeline >= class_of(setup));
  if (!for_prefill.empty()) {
    setup.prefill = prefill_workers(setup, std::move(for_prefill), fabric.gpu_count());
  }
  return setup;
}

void check_serving_table(const Value& table) {
  ServingSettings unused;
  read_settings(table, unused);
}

void check_workload(const Workload& workload) {
  const auto check = [](double figure, const char* flag, double lowest, double highest) {
    static_cast<void>(Value(figure).written_at(flag).as_number(lowest, highest));
  };
  check(workload.input_tokens, "--input", 1, most_tokens);
  check(workload.output_tokens, "--output", 1, most_tokens);
  check(workload.clients.value_or(1), "--concurrency", 1, most_clients);
  check(workload.requests_per_s.value_or(1), "--rate", lowest_rate, highest_rate);
  if (workload.clients && workload.requests_per_s) {
    throw InputError("--rate", "a workload has clients or an arrival rate; give only one of them");
  }
}

}  // namespace fabricast
