#include "scenarios/workloads/serving/speculation.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "scenarios/workloads/models/drafter.hpp"

namespace fabricast {
namespace {

/// For 1 to 5 drafts: the mean over three MTP and two EAGLE-3 models on SPEED-Bench's coding
/// prompts (InferenceX, August 2026), with 4 interpolated. Longer rounds are assumed to gain
/// nothing.
double usual_acceptance(int drafts) {
  static constexpr std::array lengths{1.83, 2.46, 2.92, 3.2, 3.48};
  return lengths.at(std::min<std::size_t>(drafts, lengths.size()) - 1);
}

Model drafter_for(const ServingSetup& setup) {
  const ServingSettings& settings = setup.settings;
  std::optional<Model> given;
  if (!settings.draft_model.empty()) {
    given = load_model(settings.draft_model, "serving.draft_model");
  }
  switch (*settings.speculation) {
    case Speculation::mtp:
      return mtp_drafter(setup.model);
    case Speculation::eagle:
      return eagle_drafter(setup.model, given);
    case Speculation::draft:
      break;
  }
  if (!given) {
    throw InputError("serving.speculation", "name the draft model with serving.draft_model");
  }
  return *given;
}

}  // namespace

void set_up_speculation(ServingSetup& setup) {
  ServingSettings& settings = setup.settings;
  if (settings.draft_tokens == 0) {
    return;
  }
  if (setup.pp > 1 && !setup.profile->speculates_in_pipeline) {
    throw InputError("serving.draft_tokens",
                     fmt::format("this release of {} does not speculate in a pipeline; use --pp 1",
                                 setup.engine.name));
  }
  setup.yield = settings.acceptance_length.value_or(usual_acceptance(settings.draft_tokens));
  if (setup.yield > settings.draft_tokens + 1) {
    throw InputError("serving.acceptance_length",
                     fmt::format("a round of {} drafts yields at most {} tokens, not {:g}",
                                 settings.draft_tokens, settings.draft_tokens + 1, setup.yield));
  }
  const Speculation own = setup.model.has_mtp ? Speculation::mtp : Speculation::eagle;
  settings.speculation =
      settings.speculation.value_or(settings.draft_model.empty() ? own : Speculation::draft);
  setup.draft_model = drafter_for(setup);
  if (!settings.draft_model.empty() && !setup.draft_model->splits(setup.head_ranks())) {
    throw InputError("serving.draft_model",
                     fmt::format("tp {} does not divide the attention heads of {}", setup.tp,
                                 setup.draft_model->id));
  }
}

}  // namespace fabricast
