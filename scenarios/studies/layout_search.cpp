#include "scenarios/studies/layout_search.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include <fmt/core.h>

#include "scenarios/studies/training_task.hpp"
#include "scenarios/workloads/placement.hpp"
#include "scenarios/workloads/serving/setup.hpp"

namespace fabricast {
namespace {

constexpr int deepest_pipeline = 16;
constexpr double unbounded = std::numeric_limits<double>::infinity();

const Value* attention_dp_setting(const Deployment& deployment, const Fabric& fabric) {
  const Value* own = deployment.serving.find("attention_dp");
  return own != nullptr ? own : fabric.spec().serving.find("attention_dp");
}

ServingSettings settings_of(const Deployment& deployment, const Fabric& fabric) {
  ServingSettings settings;
  read_settings(fabric.spec().serving, settings);
  read_settings(deployment.serving, settings);
  return settings;
}

std::vector<Layout> dense_layouts(const Deployment& deployment, const Fabric& fabric) {
  const Model& model = deployment.model;
  const ServingSettings settings = settings_of(deployment, fabric);
  const int prefill_groups =
      settings.separates_prefill() ? settings.prefill_replicas.value_or(1) : 0;
  // Tensor parallelism over a network is never the best choice.
  const int widest = fabric.spec().gpu_count * fabric.spec().cluster.nvlink_nodes;
  std::vector<Layout> layouts;
  for (int pp = 1; pp <= std::min(model.depth(), deepest_pipeline); ++pp) {
    for (int tp = 1; tp <= widest; ++tp) {
      const int gpus = fabric.gpu_count() - prefill_groups * settings.prefill_tp.value_or(tp);
      // A power of two is worth trying even if it leaves GPUs idle, as four of six do.
      const bool fills = gpus % tp == 0 || std::has_single_bit(static_cast<unsigned>(tp));
      if (tp * pp <= gpus && fills &&
          std::ranges::all_of(model.kinds, [&](auto& kind) { return kind->heads % tp == 0; }) &&
          gpus / tp % pp == 0) {
        layouts.push_back({.tp = tp, .pp = pp, .replicas = gpus / tp / pp});
      }
    }
  }
  return layouts;
}

/// What a full run is not expected to pass, going by one with a single request for each client.
double ceiling_tok_s(Deployment brief, const Predictor& predictor, const Workload& workload) {
  // The start and end of so short a run weigh more, above all in a pipeline.
  constexpr double headroom = 1.15;
  const ServingSettings settings = settings_of(brief, predictor.fabric());
  if (!workload.clients || workload.log || settings.requests || settings.length_spread > 0 ||
      settings.length_variation > 0 || settings.separates_prefill()) {
    return unbounded;
  }
  brief.serving.set("requests", *workload.clients);
  try {
    const Prediction run = predictor.predict(brief, workload);
    const double at_once =
        std::min(run.memory.requests, 1.0 * run.scheduler.max_sequences * run.layout.replicas);
    // Clients that had to queue may have left the last batch almost empty.
    const double last_batch = at_once < *workload.clients ? at_once / *workload.clients : 0;
    return run.output_tok_s * headroom * (1 + last_batch);
  } catch (const std::runtime_error&) {
    // The full run says why, if no other is left.
    return 0;
  }
}

}  // namespace

std::vector<Deployment> deployments_to_try(const ServedModel& model, const Fabric& fabric) {
  Deployment given = model.deployment;
  for (const std::string& key : fabric.spec().overridden_serving_keys) {
    given.serving.erase(key);
  }
  if (!model.search_layouts) {
    return {given};
  }
  const int experts = model.deployment.model.experts();
  std::vector<Deployment> all;
  for (const Layout& layout : dense_layouts(given, fabric)) {
    Deployment deployment = given;
    deployment.layout = layout;
    all.push_back(deployment);
    if (experts > 0 && *layout.tp > 1 && experts % *layout.tp == 0) {
      deployment.layout.ep = *layout.tp;
      all.push_back(deployment);
      if (attention_dp_setting(deployment, fabric) == nullptr) {
        deployment.serving.set("attention_dp", true);
        all.push_back(deployment);
      }
    }
  }
  // Engines refuse these, but one GPU always keeps the blocks whole.
  std::erase_if(all, [&](const Deployment& it) {
    const int tp = *it.layout.tp;
    return !keeps_blocks_whole(it.model, {.tp = has_attention_dp(it, fabric) ? 1.0 : tp,
                                          .expert_tp = tp / it.layout.ep,
                                          .ep = it.layout.ep,
                                          .weights = it.model.weight_types(it.weight_type())});
  });
  if (model.only_through_cpus) {
    const GpuList by_wiring = gpus_by_wiring(fabric);
    std::erase_if(all, [&](auto& it) { return !talks_through_cpu(fabric, it, by_wiring); });
  }
  // Where prefill takes every GPU, a run of the deployment as given says so.
  return all.empty() ? std::vector{given} : all;
}

bool crosses_cpu(const Fabric& fabric, const GpuList& gpus) {
  return std::any_of(gpus.begin() + 1, gpus.end(), [&](int gpu) {
    const PathClass path = distance_between(fabric, gpus.front(), gpu).path;
    return path == PathClass::phb || path == PathClass::sys;
  });
}

bool talks_through_cpu(const Fabric& fabric, const Deployment& deployment,
                       const GpuList& by_wiring) {
  const auto any_replica = [&](const ServingSetup& pool) {
    const std::ptrdiff_t each = std::ptrdiff_t{pool.tp} * pool.pp;
    bool crosses = false;
    for (auto first = pool.gpus.begin(); first != pool.gpus.end(); first += each) {
      crosses = crosses || crosses_cpu(fabric, {first, first + each});
    }
    return crosses;
  };
  try {
    const ServingSetup setup = set_up(fabric, deployment, fabric.parameters(), by_wiring);
    return any_replica(setup) || (setup.prefill && any_replica(*setup.prefill));
  } catch (const InputError&) {
    return false;
  }
}

GpuList first_group(const Layout& layout) {
  const int tp = layout.tp.value_or(1);
  return {layout.gpus.begin(), layout.gpus.begin() + (tp > 1 ? tp : layout.pp)};
}

std::optional<Sample> Outcome::throughput() const {
  if (!prediction && !training) {
    return std::nullopt;
  }
  return Sample{tok_s(), terms};
}

double Outcome::tok_s() const {
  return prediction ? prediction->output_tok_s : training ? training->step.tok_s : 0;
}

std::size_t Outcome::gpu_count() const {
  return prediction ? prediction->gpu_count() : training ? training->step.gpus.size() : 0;
}

GpuList Outcome::first_group() const {
  return prediction ? fabricast::first_group(prediction->layout)
         : training ? training->step.gpus
                    : GpuList();
}

bool has_attention_dp(const Deployment& deployment, const Fabric& fabric) {
  const Value* setting = attention_dp_setting(deployment, fabric);
  return setting != nullptr && setting->as_bool();
}

std::string layout_text(const Layout& layout, bool attention_dp) {
  const auto above_one = [](std::string_view name, int ways) {
    return ways > 1 ? fmt::format(" {}{}", name, ways) : "";
  };
  return fmt::format("tp{}{}{}{}{}{}", layout.tp.value_or(1), above_one("pp", layout.pp),
                     above_one("ep", layout.ep), attention_dp ? " attention-dp" : "",
                     above_one("x", layout.replicas), placement_text(layout.gpus));
}

Outcome fastest_run(const Predictor& predictor, const ServedModel& model, const Workload& workload,
                    double to_beat) {
  const std::vector<Deployment> deployments = deployments_to_try(model, predictor.fabric());
  std::multimap<double, const Deployment*, std::greater<>> by_ceiling;
  for (const Deployment& it : deployments) {
    by_ceiling.emplace(deployments.size() > 1 ? ceiling_tok_s(it, predictor, workload) : unbounded,
                       &it);
  }
  Outcome outcome;
  const Deployment* fastest = nullptr;
  std::string invalid;
  for (const auto& [ceiling, deployment] : by_ceiling) {
    const double best = outcome.tok_s();
    if (ceiling < std::max(best, to_beat)) {
      break;
    }
    try {
      Prediction prediction = predictor.predict(*deployment, workload);
      // The simpler layout wins a tie.
      if (fastest == nullptr || prediction.output_tok_s > best ||
          (prediction.output_tok_s == best && deployment < fastest)) {
        outcome.prediction = std::move(prediction);
        fastest = deployment;
      }
    } catch (const DoesNotFit& error) {
      outcome.refusal = error.what();
    } catch (const InputError& error) {
      invalid = error.what();
    }
  }
  if (fastest != nullptr) {
    outcome.refusal.clear();
    outcome.terms = predictor.error_terms(*fastest, workload, *outcome.prediction);
    outcome.attention_dp = has_attention_dp(*fastest, predictor.fabric());
  } else if (outcome.refusal.empty() && !invalid.empty()) {
    throw InputError(model.place, fmt::format("{} on {}: {}", model.name,
                                              predictor.fabric().spec().id, invalid));
  }
  return outcome;
}

}  // namespace fabricast
