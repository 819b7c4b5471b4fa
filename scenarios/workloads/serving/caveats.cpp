#include "scenarios/workloads/serving/caveats.hpp"

#include <cstdlib>

#include <fmt/core.h>

namespace fabricast {
namespace {

void warn_of_engine(const ServingSetup& setup, Warnings& warnings) {
  const EngineProfile& profile = *setup.profile;
  if (const std::optional<Version>& version = setup.engine.version) {
    const bool newer = Version{version->major, version->minor} > profile.newest;
    if (newer || *version < profile.from) {
      warnings.add(fmt::format("{} {} is {} than any release that is modelled, so it runs as {}",
                               setup.engine.name, to_text(*version), newer ? "newer" : "older",
                               to_text(newer ? profile.newest : profile.from)));
    }
  }
  if (profile.whole_expert_groups && setup.ep > 1 && setup.ep < setup.tp) {
    warnings.add(fmt::format(
        "{} deals experts out over all {} GPUs of a stage or not at all, so it cannot run ep {}",
        setup.engine.name, setup.tp, setup.ep));
  }
}

void warn_of_features(const Pool& pool, const Workload& workload, Warnings& warnings) {
  const ServingSetup& setup = pool.setup;
  const ServingSettings& settings = setup.settings;
  const bool shares = settings.cached_prefix > 0 ||
                      (workload.log && !workload.log->requests.front().blocks.empty());
  if (shares && settings.prefix_caching && pool.memory.prefix_block == 0) {
    warnings.add(
        fmt::format("this release of {} caches no prefixes of a model with recurrent state",
                    setup.engine.name));
  }
  if (!workload.log && settings.cached_prefix >= workload.input_tokens) {
    warnings.add(fmt::format(
        "serving.cached_prefix is {}, but prompts have only {} tokens, the prefix included",
        settings.cached_prefix, workload.input_tokens));
  }
  const bool narrow_latent = setup.kv != DataType::bf16 && has_latent_attention(setup);
  if (settings.dcp > 1 && !setup.profile->dcp_takes_any_cache &&
      (narrow_latent || pool.memory.cache.window > 0)) {
    warnings.add(fmt::format("stock {} refuses decode context parallelism with {}",
                             setup.engine.name,
                             narrow_latent ? "an 8-bit latent cache" : "sliding windows"));
  }
  if (settings.draft_tokens > 0 && !settings.acceptance_length) {
    warnings.add(fmt::format(
        "a round of {} drafts is taken to yield {:g} tokens, as on coding prompts; it depends on "
        "the traffic, so set serving.acceptance_length to yours",
        settings.draft_tokens, setup.yield));
  }
  if (settings.speculation == Speculation::mtp && settings.draft_tokens > 0 &&
      !setup.model.has_mtp) {
    warnings.add(
        fmt::format("{} has no MTP layer, so an engine would refuse this", setup.model.id));
  }
  // Checkpoints of one tokenizer pad its vocabulary a little differently.
  if (settings.speculation == Speculation::draft && setup.draft_model &&
      std::abs(setup.draft_model->vocab - setup.model.vocab) > setup.model.vocab / 100) {
    warnings.add(fmt::format("{} has another vocabulary than {}, so it cannot draft for it",
                             setup.draft_model->id, setup.model.id));
  }
  if (workload.log) {
    warnings.add(workload.log->warnings);
  }
}

void warn_of_load(const ServingSetup& setup, const Workload& workload, Prediction& prediction) {
  const int length = workload.longest();
  if (const int limit = setup.model.context_limit; limit > 0 && length > limit) {
    prediction.warnings.add(fmt::format(
        "{} tokens of input and output are beyond the context limit of {}, which is {}; an "
        "engine refuses them unless the context is extended",
        length, setup.model.id, limit));
  }
  if (!workload.clients) {
    return;
  }
  const int active = std::min(*workload.clients, setup.settings.requests.value_or(most_requests));
  if (active < *workload.clients) {
    prediction.warnings.add(fmt::format(
        "serving.requests is {0}, so only {0} of the {1} clients send one, and the result is "
        "that of {0} clients",
        active, *workload.clients));
  }
  if (prediction.scheduler.cache_was_full && prediction.memory.requests < active) {
    prediction.warnings.add(fmt::format(
        "the KV cache holds only {:.0f} whole requests, fewer than the {} clients, so the others "
        "queue or are evicted",
        prediction.memory.requests, active));
  }
}

}  // namespace

void add_serving_caveats(const Fabric& fabric, const Pool& pool, const Workload& workload,
                         Prediction& prediction) {
  const ServingSetup& setup = pool.setup;
  Warnings& warnings = prediction.warnings;
  if (fabric.spec().gpu_assumed) {
    warnings.add(fmt::format("{} names no gpu, so this assumes {}; add gpu = \"ID\" to it",
                             fabric.spec().id, fabric.spec().gpu.id));
  }
  warnings.add(setup.model.warnings);
  if (fabric.spec().gpu.vendor == GpuVendor::amd && !setup.profile->runs_on_amd) {
    warnings.add(
        fmt::format("{} does not run on AMD's GPUs; pick another engine", setup.engine.name));
  }
  warn_of_engine(setup, warnings);
  warn_of_features(pool, workload, warnings);
  if (!keeps_blocks_whole(setup.model, setup.sharding())) {
    warnings.add(
        fmt::format("tp {} cuts through the quantisation blocks of {}, which are {} weights wide, "
                    "so engines refuse "
                    "this checkpoint; use a lower tp{}",
                    setup.tp, setup.model.id, setup.model.quantisation_block,
                    setup.model.experts() > 0 ? " or --ep" : ""));
  }
  warn_of_load(setup, workload, prediction);
}

}  // namespace fabricast
