#include "scenarios/workloads/serving/budgets.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast {
namespace {

const BudgetRule& rule_for(const ServingSetup& setup, const GpuPart& gpu) {
  const std::vector<BudgetRule>& rules = setup.profile->budgets;
  return *std::find_if(rules.rbegin(), rules.rend(), [&](const BudgetRule& rule) {
    return gpu.memory >= rule.from_memory && setup.tp >= rule.from_tp &&
           gpu.architecture != rule.except_architecture &&
           (rule.only_architecture.empty() || gpu.architecture == rule.only_architecture);
  });
}

/// An even share of the running requests for each stage, and room for the prompts that replace
/// those that finish in a step.
void tune(const ServingSetup& setup, const Workload& workload, double running, Budgets& budgets) {
  constexpr double fewest_tokens = 2048;
  const double sequences = setup.settings.max_sequences.value_or(
      static_cast<int>(std::clamp(std::ceil(running / setup.pp), 1.0, 1.0 * budgets.sequences)));
  const double prompts =
      workload.input_tokens * std::max(1.0, std::ceil(sequences / workload.output_tokens));
  budgets.tokens =
      static_cast<int>(std::clamp(sequences * (setup.settings.draft_tokens + 1) + prompts,
                                  fewest_tokens, 1.0 * budgets.tokens));
  budgets.sequences = static_cast<int>(sequences);
}

/// What SGLang keeps out of its static share, in MiB (server_args.py). Whoever raises the token
/// budget has to set the share too, so a larger one is taken to leave it alone.
Bytes static_reserve(const ServingSetup& setup, const BudgetRule& rule, const Budgets& budgets) {
  const double graphed = rule.graphed_sequences;
  const double ranks = setup.attention_ranks();
  const double prefill_graphs = has_latent_attention(setup) ? 1536 : 8 * rule.prefill_graphs;
  const double parallel = ranks > 1 ? (graphed > 300 ? 4.5 : 3) * graphed * ranks : 0;
  const double all_to_all = setup.settings.all_to_all.value_or(false) ? 3072 : 0;
  return std::max(
      rule.least_reserve,
      mib(512 + 1.5 * std::min<double>(budgets.tokens * ranks, rule.tokens) +
          128.0 * setup.tp * setup.pp + 2 * graphed + prefill_graphs + parallel + all_to_all));
}

}  // namespace

Budgets budgets_for(const ServingSetup& setup, const GpuPart& gpu, const Workload& workload,
                    double running, double cached_tokens) {
  const EngineProfile& engine = *setup.profile;
  const BudgetRule& rule = rule_for(setup, gpu);
  const bool offline = workload.is_offline();
  Budgets budgets{offline ? std::max(rule.tokens, rule.offline_tokens) : rule.tokens,
                  rule.sequences, rule.graphed_tokens, rule.graphed_sequences};
  if (engine.tunes_budgets) {
    tune(setup, workload, running, budgets);
  }
  if (engine.sequences_per_context > 0 && setup.model.context_limit > 0) {
    const double fitting = engine.sequences_per_context * cached_tokens / setup.model.context_limit;
    budgets.sequences =
        static_cast<int>(std::clamp(fitting, rule.sequences / 2.0, 1.0 * rule.sequences));
  }
  if (setup.settings.draft_tokens > 0 && engine.speculative_sequences > 0) {
    budgets.sequences = engine.speculative_sequences;
  }
  if (engine.ranks_share_budgets) {
    budgets.tokens = std::max(1, budgets.tokens / setup.attention_ranks());
    budgets.sequences = std::max(1, budgets.sequences / setup.attention_ranks());
  }
  budgets.tokens = setup.settings.max_batch_tokens.value_or(budgets.tokens);
  // Every sequence in a step takes a token, and one for each draft.
  const int seats = std::max(1, budgets.tokens / (setup.settings.draft_tokens + 1));
  budgets.sequences = std::min(setup.settings.max_sequences.value_or(budgets.sequences), seats);
  if (engine.graphs_twice_the_sequences) {
    budgets.graphed_tokens = std::min(budgets.graphed_tokens, 2 * budgets.sequences);
  }
  if (engine.graphs_prefill) {
    constexpr int latent_limit = 2048;
    budgets.graphed_tokens = has_latent_attention(setup) ? latent_limit : budgets.tokens;
  }
  if (setup.settings.attention_dp) {
    budgets.graphed_sequences =
        std::min(budgets.graphed_sequences, engine.graphed_parallel_sequences);
  }
  return budgets;
}

double memory_fraction_for(const ServingSetup& setup, const GpuPart& gpu, const Budgets& budgets) {
  return setup.settings.memory_fraction.value_or(
      setup.profile->memory_rule == MemoryRule::fixed
          ? 1 - static_reserve(setup, rule_for(setup, gpu), budgets) / gpu.memory
          : setup.profile->memory_fraction);
}

}  // namespace fabricast
