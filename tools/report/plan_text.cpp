#include "tools/report/plan_text.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t options_shown = 12;
constexpr std::size_t rejections_shown = 5;

std::string title_of(const Plan& plan, const Option& option) {
  return title_of(plan.candidates[option.offer.candidate].fabric);
}

std::string purchase_text(const Plan& plan, const Option& option) {
  return fmt::format("{} for {} {}", counted(static_cast<std::size_t>(option.servers), "server"),
                     figure_text(option.servers * option.ownership.price), plan.economics.currency);
}

std::string break_even_sentence(const Plan& plan, const Ranking& ranking) {
  const Contest& contest = *ranking.contest;
  const Option& faster = ranking.options[contest.faster];
  const Option& slower = ranking.options[contest.faster == 0 ? contest.runner_up : 0];
  if (!faster.break_even_price) {
    return fmt::format("{} is faster, but its electricity alone costs more per token.",
                       faster.name);
  }
  const std::string& currency = plan.economics.currency;
  return fmt::format(
      "Beside {} at {} {}, {} is worth at most {}; its price is {} {}.", slower.name,
      figure_text(slower.ownership.price), currency, faster.name,
      with_interval(*faster.break_even_price, estimate_text)
          .insert(estimate_text(faster.break_even_price->value).size(), " " + currency),
      figure_text(faster.ownership.price), currency);
}

void add_contest(const Plan& plan, const Ranking& ranking, std::vector<std::string>& sentences) {
  const Contest& contest = *ranking.contest;
  const Option& runner_up = ranking.options[contest.runner_up];
  const double margin = runner_up.cost.value / ranking.options.front().cost.value - 1;
  sentences.push_back(fmt::format(
      "Next is {}, whose tokens cost {} more. Given the error bars, the chance that the winner "
      "stays ahead of all others is {}{}.",
      title_of(plan, runner_up), percent(margin, margin < 0.1 ? 1 : 0),
      chance_text(contest.chance_to_stay_ahead),
      contest.chance_to_stay_ahead < 0.7 ? ", so this is a close call" : ""));
  const auto threat = std::ranges::max_element(ranking.options, {}, &Option::chance_cheaper);
  if (&*threat != &runner_up && threat->chance_cheaper > 0.05) {
    sentences.back() += fmt::format(" The likeliest to overtake it is {} ({}).", threat->name,
                                    chance_text(*threat->chance_cheaper));
  }
  sentences.push_back(break_even_sentence(plan, ranking));
  sentences.push_back(contest.flips.empty()
                          ? "No single input flips the choice, even if it moves tenfold."
                          : fmt::format("The choice flips to {} if {}.",
                                        contest.flips.front().winner,
                                        change_text(contest.flips.front())));
}

/// Long names go above the table, which would otherwise outgrow the terminal.
std::string option_table(const Plan& plan, const std::vector<const Option*>& options) {
  constexpr std::size_t longest_name = 28;
  const bool numbered = std::ranges::any_of(
      options, [](const Option* option) { return option->name.size() > longest_name; });
  std::string key;
  Rows rows{{"fabric", "layout", "clients", "tok/s", "TTFT ms", "TPOT ms", "servers", "tok/J",
             plan.economics.currency + "/Mtok"}};
  for (const Option* shown : options) {
    const Option& option = *shown;
    const OperatingPoint& point = option.offer.point;
    const std::string number = fmt::format("#{}", rows.body.size() + 1);
    key += fmt::format("{:<4}{}\n", number, option.name);
    rows.body.push_back({numbered ? number : option.name,
                         layout_text(point.layout, point.attention_dp),
                         std::to_string(point.clients), figure_text(point.output_tok_s),
                         figure_text(in_ms(point.ttft)), figure_text(in_ms(point.tpot)),
                         fmt::format("{:.0f}", option.servers),
                         figure_text(option.tokens_per_joule), figure_text(option.cost.value)});
  }
  return (numbered ? key + "\n" : "") + terminal_table(rows);
}

std::string more_text(std::size_t count, std::size_t shown, std::string_view kind = "") {
  return count > shown ? fmt::format("--format json lists {} more{}.\n", count - shown, kind) : "";
}

}  // namespace

std::vector<std::string> answer_of(const Plan& plan, const Ranking& ranking) {
  if (ranking.options.empty()) {
    return {"No candidate can serve this workload within the limits."};
  }
  const Option& winner = ranking.options.front();
  std::vector<std::string> sentences{fmt::format(
      "{} has the lowest cost: {} {} per million output tokens (80% interval: {} to {}).",
      title_of(plan, winner), figure_text(winner.cost.value), plan.economics.currency,
      figure_text(winner.cost.interval.low), figure_text(winner.cost.interval.high))};
  if (plan.demand_tok_s) {
    sentences.push_back(fmt::format("A demand of {} tokens/s takes {}.",
                                    figure_text(*plan.demand_tok_s), purchase_text(plan, winner)));
  }
  if (ranking.cheapest_at_demand != 0) {
    const Option& other = ranking.options[ranking.cheapest_at_demand];
    sentences.back() += fmt::format(
        " Since servers come whole, {} ({}) has the lowest cost at just that demand, electricity "
        "included: {} against {} {} per million tokens.",
        other.name, purchase_text(plan, other), figure_text(other.cost_at_demand),
        figure_text(winner.cost_at_demand), plan.economics.currency);
  }
  if (ranking.contest) {
    add_contest(plan, ranking, sentences);
  }
  return sentences;
}

std::string change_text(const Flip& flip) {
  const double change = std::abs(flip.factor - 1);
  return fmt::format("the {} is {} {}", flip.input, percent(change, change < 0.1 ? 1 : 0),
                     flip.factor > 1 ? "higher" : "lower");
}

std::vector<const Option*> highlights_of(const Plan& plan, const Ranking& ranking,
                                         std::size_t count) {
  const auto gpu_of = [&](const Option& option) -> const GpuPart& {
    return plan.candidates[option.offer.candidate].fabric.gpu;
  };
  std::vector<const Option*> shown;
  for (const Option& option : ranking.options) {
    const auto is_like = [&](const Option* better) {
      return gpu_of(*better) == gpu_of(option) &&
             std::abs(option.output_tok_s.value / better->output_tok_s.value - 1) < 0.005;
    };
    if (shown.size() < count &&
        (ranking.options.size() <= count || std::ranges::none_of(shown, is_like))) {
      shown.push_back(&option);
    }
  }
  return shown;
}

std::string chance_text(double chance) {
  return chance > 0.99 ? "over 99%" : (chance < 0.01 ? "under 1%" : percent(chance));
}

std::string plan_text(const Plan& plan, const Ranking& ranking) {
  std::string text = wrapped(plan.heading.name) + "\n";
  for (const std::string& sentence : answer_of(plan, ranking)) {
    text += wrapped(sentence, "  ");
  }
  if (!ranking.options.empty()) {
    const std::vector<const Option*> shown = highlights_of(plan, ranking, options_shown);
    text += "\n" + option_table(plan, shown) +
            more_text(ranking.options.size(), shown.size(), ", such as dearer copies of these");
  }
  if (!ranking.rejected.empty()) {
    text += "\nRejected:\n";
    for (std::size_t index = 0; index < std::min(rejections_shown, ranking.rejected.size());
         ++index) {
      const Rejection& rejection = ranking.rejected[index];
      text += wrapped(fmt::format("{}: {}", rejection.fabric, rejection.reason), "  ");
    }
    text += more_text(ranking.rejected.size(), rejections_shown);
  }
  return text + "\n" +
         wrapped(fmt::format(
             "Searched {} of fabric and layout. Assumptions: {}",
             counted(ranking.combinations, "combination"),
             join(concatenated({plan.heading.assumptions, {economics_text(plan.economics)}}),
                  " ")));
}

}  // namespace fabricast
