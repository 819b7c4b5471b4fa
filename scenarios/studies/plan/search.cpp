#include "scenarios/studies/plan/search.hpp"

#include <algorithm>
#include <deque>
#include <variant>

#include <fmt/core.h>

#include "scenarios/studies/plan/trial.hpp"

namespace fabricast {
namespace {

std::string reason_to_reject(const std::vector<Trial*>& trials) {
  const Trial* closest = nullptr;
  std::string refusal;
  for (const Trial* trial : trials) {
    if (trial->ran() && (closest == nullptr || trial->least_strain() < closest->least_strain())) {
      closest = trial;
    }
    refusal = trial->refusal().empty() ? refusal : trial->refusal();
  }
  if (closest != nullptr) {
    return closest->violation();
  }
  return refusal.empty() ? "cannot run: " + trials.front()->invalid()
                         : "out of memory in every layout; for example, " + refusal;
}

/// The candidate's offer, or why it has none.
std::variant<std::string, Offer> settle(const std::vector<Trial*>& trials) {
  Trial* leader = *std::ranges::max_element(trials, {}, &Trial::best_tok_s);
  if (leader->best_tok_s() == 0) {
    return reason_to_reject(trials);
  }
  Trial* const first = leader;
  first->refine(0);
  for (Trial* trial : trials) {
    if (trial != first) {
      trial->refine(leader->best_tok_s());
      leader = trial->best_tok_s() > leader->best_tok_s() ? trial : leader;
    }
  }
  Offer offer = leader->offer();
  offer.curves = {leader->curves()};
  for (const Trial* trial : trials) {
    if (trial != leader && trial->ran()) {
      offer.curves.push_back(trial->curves());
    }
  }
  return offer;
}

}  // namespace

SearchResult search(const Plan& plan, const Workers& workers) {
  std::deque<Trial> trials;
  std::vector<std::vector<Trial*>> trials_of(plan.candidates.size());
  for (std::size_t index = 0; index < plan.candidates.size(); ++index) {
    const Predictor predictor(Fabric(plan.candidates[index].fabric));
    for (Deployment& deployment : deployments_to_try(plan.model, predictor.fabric())) {
      trials_of[index].push_back(&trials.emplace_back(plan, predictor, std::move(deployment)));
    }
    if (trials.size() > most_combinations) {
      throw InputError(
          fmt::format("the plan has more than the limit of {} combinations of fabric "
                      "and layout; narrow its grids, or fix the `layout`",
                      most_combinations));
    }
  }
  parallel_for(trials.size(), [&](std::size_t index) { trials[index].climb(); }, workers);
  if (!trials.empty() &&
      std::ranges::none_of(trials, [](const Trial& trial) { return trial.invalid().empty(); })) {
    throw InputError(plan.model.place, trials.front().invalid());
  }

  std::vector<std::variant<std::string, Offer>> settled(plan.candidates.size());
  parallel_for(
      settled.size(), [&](std::size_t index) { settled[index] = settle(trials_of[index]); },
      workers);
  SearchResult result{.rejected = plan.unbuildable, .combinations = trials.size()};
  for (std::size_t index = 0; index < settled.size(); ++index) {
    if (Offer* offer = std::get_if<Offer>(&settled[index])) {
      offer->candidate = index;
      result.offers.push_back(std::move(*offer));
    } else {
      result.rejected.push_back(
          {plan.candidates[index].fabric.id, std::get<std::string>(settled[index])});
    }
  }
  return result;
}

}  // namespace fabricast
