#include "scenarios/workloads/serving/setup.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace fabricast {
namespace {

double read_share(const Value& value, double lowest, double highest) {
  const double share = value.as_number();
  if (share > 1 && share / 100 >= lowest && share / 100 <= highest) {
    value.fail(fmt::format("this is a share of 1, so write {:g} for {:g}%", share / 100, share));
  }
  return value.as_number(lowest, highest);
}

void read_settings(const Value& table, ServingSettings& settings) {
  table.allow_keys({"max_batch_tokens", "max_sequences", "memory_fraction", "attention_dp",
                    "sequence_parallel", "cuda_graphs", "requests", "length_spread",
                    "length_variation", "seed", "attention_tp", "all_to_all"});
  const auto count = [&](std::string_view key, auto& setting, int lowest, int highest) {
    if (const Value* value = table.find(key)) {
      setting = value->as_count(lowest, highest);
    }
  };
  const auto share = [&](std::string_view key, auto& setting, double lowest, double highest) {
    if (const Value* value = table.find(key)) {
      setting = read_share(*value, lowest, highest);
    }
  };
  const auto flag = [&](std::string_view key, auto& setting) {
    if (const Value* value = table.find(key)) {
      setting = value->as_bool();
    }
  };
  count("max_batch_tokens", settings.max_batch_tokens, 1, most_tokens);
  count("max_sequences", settings.max_sequences, 1, most_clients);
  count("requests", settings.requests, 1, most_requests);
  count("seed", settings.seed, 0, 1'000'000'000);
  share("memory_fraction", settings.memory_fraction, 0.01, 1);
  share("length_spread", settings.length_spread, 0, 1);
  count("attention_tp", settings.attention_tp, 1, most_gpus);
  share("length_variation", settings.length_variation, 0, 3);
  flag("all_to_all", settings.all_to_all);
  flag("attention_dp", settings.attention_dp);
  flag("sequence_parallel", settings.sequence_parallel);
  flag("cuda_graphs", settings.cuda_graphs);
}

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

void place_on_gpus(const Fabric& fabric, const Layout& layout, const GpuList& by_wiring,
                   ServingSetup& setup) {
  fabric.check_gpus(layout.gpus, "--gpus");
  const bool listed = !layout.gpus.empty();
  const int available = listed ? static_cast<int>(layout.gpus.size()) : fabric.gpu_count();
  const std::string source = listed ? "--gpus lists" : fabric.spec().id + " has";
  if (std::min({layout.tp.value_or(1), layout.pp, layout.ep, layout.replicas}) < 1) {
    throw InputError("tp, pp, ep and replicas must each be at least 1");
  }
  const std::int64_t groups = std::int64_t{layout.pp} * layout.replicas;
  setup.tp = layout.tp.value_or(std::max(1, static_cast<int>(available / groups)));
  const std::int64_t needed = groups * setup.tp;
  if (needed > available || (listed && needed < available)) {
    throw InputError(
        listed ? "--gpus" : "--tp",
        fmt::format("tp {} x pp {} x replicas {} takes {} GPUs, but {} {}; {}", setup.tp, layout.pp,
                    layout.replicas, needed, source, available,
                    listed ? "list as many GPUs as the layout takes"
                           : "lower one of them, or add servers with --set cluster.nodes=N"));
  }
  setup.gpus = listed ? layout.gpus : layout.in_index_order ? first_gpus(available) : by_wiring;
  setup.gpus.resize(needed);
}

void check_split(const ServingSetup& setup, int gpus) {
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
        "--tp",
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
    throw InputError("--ep", fmt::format("{} has no experts to split; leave --ep out", model.id));
  }
  const auto splits = [&](int ep) { return setup.tp % ep == 0 && ep <= std::max(experts, 1); };
  if (!splits(setup.ep)) {
    throw InputError(
        "--ep", fmt::format("ep {} must divide tp {} and not exceed the {} experts of {}; use "
                            "one of {}",
                            setup.ep, setup.tp, experts, model.id, sizes_up_to(setup.tp, splits)));
  }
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
    shard.cache.per_sequence *= shard.recurrence ? profile->state_copies : 1;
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
  place_on_gpus(fabric, deployment.layout, by_wiring, setup);
  check_split(setup, fabric.gpu_count());
  setup.divide_model();
  setup.overlapped =
      profile.overlapped && (setup.pp == 1 || profile.overlaps_pipeline >= class_of(setup));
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
