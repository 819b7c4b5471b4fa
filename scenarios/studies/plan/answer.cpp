#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/plan/ranking.hpp"
#include "scenarios/studies/words.hpp"
#include "topologies/spec/document.hpp"

namespace fabricast {
namespace {

/// What a ranking with a winner says, sentence by sentence. Those that do not apply are empty.
class RankingWords {
 public:
  RankingWords(const Plan& plan, const Ranking& ranking)
      : plan_(plan),
        ranking_(ranking),
        winner_(ranking.options.front()),
        currency_(plan.economics.currency) {}

  [[nodiscard]] std::string what_to_buy() const {
    return fmt::format(
        "{} {}: {}, at {} {} per million {} tokens (80% interval: {} to {}).",
        winner_.ownership.rented ? "Rent" : "Buy", title(winner_), purchase_text(winner_),
        figure_text(winner_.cost.value), currency_, plan_.training ? "trained" : "output",
        figure_text(winner_.cost.interval.low), figure_text(winner_.cost.interval.high));
  }

  [[nodiscard]] std::string how_to_run() const {
    std::vector<std::string> layouts;
    layouts.reserve(winner_.offer.runs.size());
    for (const ChosenRun& run : winner_.offer.runs) {
      layouts.push_back(
          with_details(fmt::format("{} as {}", plan_.models[run.model].name, run.layout_name),
                       run.variant.tuned));
    }
    std::string text = fmt::format("Run {}. A server then {} {} tokens/s", listed(layouts),
                                   plan_.training ? "trains" : "serves",
                                   estimate_text(winner_.output_tok_s.value));
    if (const std::optional<Fallback>& stock = winner_.offer.stock; !stock) {
      text += ", and with stock settings would miss the limits";
    } else if (stock->tok_s < winner_.output_tok_s.value) {
      text += fmt::format(", {} more than with stock settings",
                          share_text(winner_.output_tok_s.value / stock->tok_s - 1));
    }
    return text + (plan_.demand_tok_s
                       ? fmt::format("; the demand is {}.", figure_text(*plan_.demand_tok_s))
                       : ".");
  }

  [[nodiscard]] std::string whole_servers() const {
    const Option& other = ranking_.options[ranking_.cheapest_at_demand];
    return &other == &winner_
               ? ""
               : fmt::format(
                     "Since servers come whole, {} ({}) has the lowest cost at just that demand, "
                     "electricity included: {} against {} {} per million tokens.",
                     other.name, purchase_text(other), figure_text(other.cost_at_demand),
                     figure_text(winner_.cost_at_demand), currency_);
  }

  [[nodiscard]] std::string job() const {
    if (!winner_.job_time) {
      return "";
    }
    const auto takes = [&](const Option& option) {
      return fmt::format("{} for {} {}", long_time_text(*option.job_time),
                         estimate_text(*option.job_cost), currency_);
    };
    const Option& fastest = *std::ranges::min_element(ranking_.options, {}, &Option::job_time);
    return fmt::format("The job takes {}.", takes(winner_)) +
           (*fastest.job_time < *winner_.job_time * 0.99
                ? fmt::format(" The fastest is {}: {}.", fastest.name, takes(fastest))
                : "");
  }

  [[nodiscard]] std::string next_best() const {
    const Option& next = runner_up();
    std::vector<std::string> gains;
    const auto add = [&](const auto& own, const auto& other, const char* effort) {
      if (own && other) {
        gains.push_back(fmt::format("{} {}", gain_text(own->tok_s / other->tok_s - 1), effort));
      }
    };
    const bool searched = !plan_.training && plan_.models.front().search_layouts;
    if (searched) {
      add(winner_.offer.one_group, next.offer.one_group, "with all GPUs in one group");
    }
    add(winner_.offer.stock, next.offer.stock,
        searched ? "in each side's best layout with stock settings" : "with stock settings");
    if (plan_.tuning.any()) {
      gains.push_back(gain_text(winner_.output_tok_s.value / next.output_tok_s.value - 1) +
                      " with both tuned");
    }
    return fmt::format(
        "Next is {}, whose tokens cost {} more. Against it, the winner's tokens/s are {}.",
        title(next), share_text(next.cost.value / winner_.cost.value - 1), listed(gains));
  }

  [[nodiscard]] std::string price() const {
    const Option& faster = ranking_.options[ranking_.contest->faster];
    const Option& slower = &faster == &winner_ ? runner_up() : winner_;
    if (!faster.break_even_price) {
      return fmt::format("{} is faster, but its electricity alone costs more per token.",
                         faster.name);
    }
    return fmt::format("Beside {} at {} {}, {} stops paying above {}; its price is {} {}.",
                       slower.name, figure_text(slower.ownership.price), unit(slower), faster.name,
                       price_text(*faster.break_even_price, unit(faster)),
                       figure_text(faster.ownership.price), unit(faster));
  }

  [[nodiscard]] std::string rent_or_buy() const {
    const auto rented = [](const Option& option) { return option.ownership.rented; };
    const auto rental = std::ranges::find_if(ranking_.options, rented);
    const auto bought = std::ranges::find_if_not(ranking_.options, rented);
    if (rental == ranking_.options.end() || bought == ranking_.options.end()) {
      return "";
    }
    const std::optional<double> even = bought->break_even_utilisation;
    return even ? fmt::format(
                      "Buying {} beats renting {} above a utilisation of {}; the plan has {}.",
                      bought->name, rental->name, share_text(*even),
                      share_text(plan_.economics.utilisation))
                : fmt::format("Renting {} beats buying {} at any utilisation.", rental->name,
                              bought->name);
  }

  [[nodiscard]] std::string confidence() const {
    const Contest& contest = *ranking_.contest;
    std::string text = fmt::format("The chance that the winner really is the cheapest is {}.",
                                   confidence_text(contest.chance_to_stay_ahead));
    const auto threat = std::ranges::max_element(ranking_.options, {}, &Option::chance_cheaper);
    if (&*threat != &runner_up() && threat->chance_cheaper > 0.05) {
      text += fmt::format(" The likeliest to overtake it is {} ({}).", threat->name,
                          chance_text(*threat->chance_cheaper));
    }
    return text + (contest.flips.empty()
                       ? " No single input flips the choice, even if it moves tenfold."
                       : fmt::format(" The choice flips to {} if {}.", contest.flips.front().winner,
                                     change_text(contest.flips.front())));
  }

  [[nodiscard]] std::string unstated() const {
    std::vector<std::string> holds;
    std::vector<std::string> flips;
    for (const UnstatedCosts& it : ranking_.contest->unstated) {
      (it.keeps_lead() ? holds : flips).push_back(it.name);
    }
    std::vector<std::string> parts;
    for (const auto& [verb, names] : {std::pair("keeps", &holds), {"loses", &flips}}) {
      if (!names->empty()) {
        parts.push_back(fmt::format("{} its lead with {}", verb, listed(*names, "or")));
      }
    }
    return parts.empty() ? ""
                         : fmt::format(
                               "What you have not told us is not in the intervals: the "
                               "winner {}.",
                               join(parts, ", and "));
  }

 private:
  [[nodiscard]] const Option& runner_up() const {
    return ranking_.options[ranking_.contest->runner_up];
  }

  [[nodiscard]] std::string title(const Option& option) const {
    return title_of(plan_.candidates[option.offer.candidate].fabric);
  }

  [[nodiscard]] std::string unit(const Option& option) const {
    return currency_ + (option.ownership.rented ? " an hour" : "");
  }

  [[nodiscard]] std::string purchase_text(const Option& option) const {
    return fmt::format("{} for {} {}", counted(static_cast<std::size_t>(option.servers), "server"),
                       figure_text(option.servers * option.ownership.price), unit(option));
  }

  const Plan& plan_;
  const Ranking& ranking_;
  const Option& winner_;
  const std::string& currency_;
};

}  // namespace

std::string change_text(const Flip& flip) {
  return fmt::format("the {} is {} {}", flip.input, share_text(std::abs(flip.factor - 1)),
                     flip.factor > 1 ? "higher" : "lower");
}

std::vector<std::string> answer_of(const Plan& plan, const Ranking& ranking) {
  if (ranking.options.empty()) {
    return {"No candidate can run this workload within the limits."};
  }
  const RankingWords words(plan, ranking);
  std::vector<std::string> sentences{words.what_to_buy(), words.how_to_run(), words.job(),
                                     words.whole_servers()};
  if (ranking.contest) {
    sentences.insert(sentences.end(),
                     {words.next_best(), words.price(), words.rent_or_buy(), words.confidence(),
                      words.unstated(), measure_next_sentence(ranking.contest->measure_next)});
  }
  std::erase(sentences, "");
  return sentences;
}

}  // namespace fabricast
