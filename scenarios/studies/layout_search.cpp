#include "scenarios/studies/layout_search.hpp"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "scenarios/workloads/placement.hpp"

namespace fabricast {
namespace {

constexpr int deepest_pipeline = 16;

const Value* attention_dp_setting(const Deployment& deployment, const Fabric& fabric) {
  const Value* own = deployment.serving.find("attention_dp");
  return own != nullptr ? own : fabric.spec().serving.find("attention_dp");
}

std::vector<Layout> dense_layouts(const Model& model, const Fabric& fabric) {
  const int gpus = fabric.gpu_count();
  // Tensor parallelism over a network is never the best choice.
  const int widest = std::min(gpus, fabric.spec().gpu_count * fabric.spec().cluster.nvlink_nodes);
  std::vector<Layout> layouts;
  for (int pp = 1; pp <= std::min({gpus, model.depth(), deepest_pipeline}); ++pp) {
    for (int tp = 1; tp <= widest && tp * pp <= gpus; ++tp) {
      // A power of two is worth trying even if it leaves GPUs idle, as four of six do.
      const bool fills = gpus % tp == 0 || std::has_single_bit(static_cast<unsigned>(tp));
      if (fills &&
          std::ranges::all_of(model.kinds, [&](auto& kind) { return kind->heads % tp == 0; }) &&
          gpus / tp % pp == 0) {
        layouts.push_back({.tp = tp, .pp = pp, .replicas = gpus / tp / pp});
      }
    }
  }
  return layouts;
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
  for (const Layout& layout : dense_layouts(model.deployment.model, fabric)) {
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
  return all;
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

Outcome fastest_run(const Predictor& predictor, const ServedModel& model,
                    const Workload& workload) {
  const std::vector<Deployment> deployments = deployments_to_try(model, predictor.fabric());
  Outcome outcome;
  const Deployment* fastest = nullptr;
  std::string invalid;
  for (const Deployment& deployment : deployments) {
    try {
      Prediction prediction = predictor.predict(deployment, workload);
      if (fastest == nullptr || prediction.output_tok_s > outcome.prediction->output_tok_s) {
        outcome.prediction = std::move(prediction);
        fastest = &deployment;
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
  } else if (outcome.refusal.empty()) {
    throw InputError(model.place, fmt::format("{} on {}: {}", model.name,
                                              predictor.fabric().spec().id, invalid));
  }
  return outcome;
}

}  // namespace fabricast
