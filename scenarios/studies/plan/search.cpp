#include "scenarios/studies/plan/search.hpp"

#include <algorithm>
#include <deque>
#include <variant>

#include <fmt/core.h>

#include "scenarios/studies/plan/hand_over.hpp"
#include "scenarios/studies/plan/trial.hpp"

namespace fabricast {
namespace {

/// A setting is worth changing from stock only for so much.
constexpr double least_tuning_gain = 1.005;

/// A candidate's offer, or why it has none.
using Settled = std::variant<std::string, Offer>;
using Trials = std::vector<Trial*>;

std::string reason_to_reject(const Trials& trials) {
  const Trial* closest = nullptr;
  std::string refusal;
  for (const Trial* trial : trials) {
    if (trial->ran() && (closest == nullptr || trial->least_strain() < closest->least_strain())) {
      closest = trial;
    }
    const bool stock = trial->variant().tuned.empty();
    refusal = trial->refusal().empty() || !stock ? refusal : trial->refusal();
  }
  if (closest != nullptr) {
    return closest->violation();
  }
  return refusal.empty() ? "cannot run: " + trials.front()->invalid()
                         : "out of memory in every layout; for example, " + refusal;
}

/// The best of those wanted, if it serves more than `to_beat`.
template <class Wanted>
const Trial* best_of(Trials trials, Wanted wanted, double to_beat = 0) {
  std::erase_if(trials, [&](const Trial* trial) { return !wanted(*trial); });
  // The likeliest go first, which spares most others the bisection.
  std::ranges::stable_sort(trials, std::greater(), &Trial::best_tok_s);
  const Trial* leader = nullptr;
  for (Trial* trial : trials) {
    trial->refine(to_beat);
    if (trial->best_tok_s() > to_beat) {
      leader = trial;
      to_beat = trial->best_tok_s();
    }
  }
  return leader;
}

std::optional<Fallback> fallback_of(const Plan& plan, const std::vector<const Trial*>& chosen) {
  if (std::ranges::count(chosen, nullptr) > 0) {
    return std::nullopt;
  }
  const Offer offer = offer_of(plan, chosen, Detail::figures);
  return Fallback{offer.point.output_tok_s, offer.below_rating, offer.runs.front().layout_name};
}

/// `trials` has a list for each model.
Settled settle(const Plan& plan, const std::vector<Trials>& trials) {
  const auto is_stock = [](const Trial& trial) { return trial.variant().tuned.empty(); };
  const auto is_one_group = [&](const Trial& trial) {
    const Layout& layout = trial.curves().layout;
    return is_stock(trial) && layout.pp * layout.ep * layout.replicas == 1;
  };
  std::vector<const Trial*> best;
  std::vector<const Trial*> stock;
  std::vector<const Trial*> one_group;
  for (const Trials& own : trials) {
    stock.push_back(best_of(own, is_stock));
    one_group.push_back(best_of(own, is_one_group));
    const double to_beat = stock.back() != nullptr ? stock.back()->best_tok_s() : 0;
    const Trial* tuned = best_of(own, std::not_fn(is_stock), to_beat * least_tuning_gain);
    best.push_back(tuned != nullptr ? tuned : stock.back());
    if (best.back() == nullptr) {
      return (trials.size() > 1 ? plan.models[best.size() - 1].name + " is " : "") +
             reason_to_reject(own);
    }
  }
  Offer offer = offer_of(plan, best, Detail::errors);
  const Fallback same{offer.point.output_tok_s, offer.below_rating, offer.runs.front().layout_name};
  offer.stock = stock == best ? same : fallback_of(plan, stock);
  offer.one_group = one_group == best ? same : fallback_of(plan, one_group);
  for (const Trial* trial : trials.front()) {
    if (trials.size() == 1 && trial != best.front() && trial->ran()) {
      offer.curves.push_back(trial->curves());
    }
  }
  return offer;
}

Settled settle_training(const Plan& plan, const FabricSpec& spec) {
  const Fabric fabric(spec);
  const Deployment& deployment = plan.models.front().deployment;
  Outcome best;
  try {
    best = fastest_training(fabric, deployment.model, *plan.training);
  } catch (const InputError& error) {
    return fmt::format("cannot run: {}", error.what());
  }
  if (!best.training) {
    return "out of memory: " + best.refusal;
  }
  Offer offer{.runs = {{.variant = {deployment}}}};
  offer.stock = {best.training->step.tok_s, Power(), layout_text(best.training->job)};
  if (const auto changed = plan.tuning.p2p_level ? with_p2p_through_cpus(fabric) : std::nullopt) {
    Outcome tuned = fastest_training(Fabric(*changed), deployment.model, *plan.training);
    if (tuned.tok_s() > offer.stock->tok_s * least_tuning_gain) {
      best = std::move(tuned);
      offer.runs.front().variant = {deployment, true, {p2p_through_cpus_setting}};
    }
  }
  offer.training = best.training;
  const auto& [job, step] = *best.training;
  offer.runs.front().layout_name = layout_text(job);
  offer.point.output_tok_s = step.tok_s;
  offer.terms = step.terms;
  offer.communication_share = step.communication_share;
  offer.bottleneck = step.bottleneck;
  offer.warnings = step.warnings;
  return offer;
}

/// One candidate's trials, which share its caches.
class Contestant {
 public:
  Contestant(const Plan& plan, const FabricSpec& spec) : by_model_(plan.models.size()) {
    const Predictor stock{Fabric(spec)};
    std::optional<Predictor> tuned;
    for (std::size_t model = 0; model < plan.models.size(); ++model) {
      for (Variant& variant : variants_to_try(plan.models[model], plan.tuning, stock.fabric())) {
        if (variant.p2p_through_cpus && !tuned) {
          tuned.emplace(Fabric(*with_p2p_through_cpus(stock.fabric())));
        }
        const Predictor& predictor = variant.p2p_through_cpus ? *tuned : stock;
        by_model_[model].push_back(
            &trials_.emplace_back(plan, model, predictor, std::move(variant)));
      }
    }
  }

  [[nodiscard]] const std::vector<Trials>& by_model() const { return by_model_; }

 private:
  std::deque<Trial> trials_;
  std::vector<Trials> by_model_;
};

/// A layout that no candidate can take is a mistake in the plan.
void check_some_are_valid(const Plan& plan, const Trials& trials) {
  for (std::size_t model = 0; model < plan.models.size(); ++model) {
    Trials own = trials;
    std::erase_if(own, [&](const Trial* trial) { return trial->model() != model; });
    if (!own.empty() &&
        std::ranges::none_of(own, [](const Trial* trial) { return trial->invalid().empty(); })) {
      throw InputError(plan.models[model].place, own.front()->invalid());
    }
  }
}

}  // namespace

SearchResult search(const Plan& plan, const Workers& workers) {
  std::deque<Contestant> contestants;
  Trials trials;
  for (std::size_t index = 0; index < plan.candidates.size() && !plan.training; ++index) {
    for (const Trials& own :
         contestants.emplace_back(plan, plan.candidates[index].fabric).by_model()) {
      trials.insert(trials.end(), own.begin(), own.end());
    }
    if (trials.size() > most_combinations) {
      throw InputError(fmt::format(
          "the plan has more than the limit of {} combinations of fabric, layout and settings; "
          "narrow its grids, [design] or [tune], or fix the `layout`",
          most_combinations));
    }
  }
  parallel_for(trials.size(), [&](std::size_t index) { trials[index]->climb(); }, workers);
  check_some_are_valid(plan, trials);

  std::vector<Settled> settled(plan.candidates.size());
  const auto settle_one = [&](std::size_t index) {
    const Candidate& candidate = plan.candidates[index];
    settled[index] = plan.training ? settle_training(plan, candidate.fabric)
                                   : settle(plan, contestants[index].by_model());
    if (Offer* offer = std::get_if<Offer>(&settled[index])) {
      offer->candidate = index;
      for (ChosenRun& run : offer->runs) {
        run.fabric_file = fabric_file_of(candidate, run);
        run.launch = launch_of(plan, *offer, run);
      }
    }
  };
  parallel_for(settled.size(), settle_one, workers);
  SearchResult result{
      .rejected = plan.unbuildable,
      .combinations = plan.training ? settled.size() * plan.training->jobs.size() : trials.size()};
  for (std::size_t index = 0; index < settled.size(); ++index) {
    if (Offer* offer = std::get_if<Offer>(&settled[index])) {
      result.offers.push_back(std::move(*offer));
    } else {
      result.rejected.push_back(
          {plan.candidates[index].fabric.id, std::get<std::string>(settled[index])});
    }
  }
  return result;
}

std::optional<Fallback> retry_on(const Plan& plan, const Offer& offer, const FabricSpec& fabric) {
  if (offer.training) {
    const ChosenRun& run = offer.runs.front();
    const Outcome outcome = fastest_training(Fabric(run.on(fabric)), run.variant.deployment.model,
                                             {{offer.training->job}});
    return outcome.training ? std::optional(Fallback{outcome.training->step.tok_s}) : std::nullopt;
  }
  std::deque<Trial> trials;
  std::vector<const Trial*> chosen;
  for (const ChosenRun& run : offer.runs) {
    Trial& trial =
        trials.emplace_back(plan, run.model, Predictor(Fabric(run.on(fabric))), run.variant);
    trial.climb();
    chosen.push_back(best_of({&trial}, [](const Trial&) { return true; }));
  }
  return fallback_of(plan, chosen);
}

}  // namespace fabricast
