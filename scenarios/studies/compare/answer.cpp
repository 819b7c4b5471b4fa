#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/compare/comparison.hpp"
#include "scenarios/studies/words.hpp"
#include "topologies/spec/document.hpp"

namespace fabricast {
namespace {

constexpr double negligible = 0.005;

std::string speed_text(const Scenario& scenario, double gain) {
  const char* verb = scenario.training ? "train" : "serve";
  const char* tokens = scenario.training ? "tokens/s" : "output tokens/s";
  return std::abs(gain) < negligible
             ? fmt::format("{} as many {} as", verb, tokens)
             : fmt::format("{} {} {} {} than", verb, share_text(std::abs(gain)),
                           gain > 0 ? "more" : "fewer", tokens);
}

std::string gain_sentence(const Scenario& scenario, std::size_t fabric, std::size_t baseline,
                          const Figure& gain) {
  return fmt::format("{} should {} {} (80% interval: {} to {})", title_of(scenario.fabrics[fabric]),
                     speed_text(scenario, gain.value), title_of(scenario.fabrics[baseline]),
                     gain_text(gain.interval.low), gain_text(gain.interval.high));
}

/// What a decision says, sentence by sentence.
class DecisionWords {
 public:
  DecisionWords(const Scenario& scenario, const PurchaseDecision& decision)
      : scenario_(scenario),
        decision_(decision),
        first_(decision.standings.front()),
        last_(decision.standings.back()),
        contender_(scenario.fabrics[decision.contender]),
        baseline_(scenario.fabrics[decision.baseline]) {}

  [[nodiscard]] std::string what_to_buy() const {
    const bool leads = last_.contender_leads();
    const FabricSpec& winner = leads ? contender_ : baseline_;
    const FabricSpec& other = leads ? baseline_ : contender_;
    if (last_.cost_ratio) {
      const double saving = 1 - std::min(*last_.cost_ratio, 1 / *last_.cost_ratio);
      return fmt::format("Buy {} at {} {}: {}, its tokens cost {} less than those of {} at {}.",
                         title_of(winner), figure_text(*winner.cost.price),
                         scenario_.economics.currency, effort_text(last_.effort),
                         share_text(saving), other.id, figure_text(*other.cost.price));
    }
    const double ratio = 1 + last_.gain.value;
    const double lead = std::max(ratio, 1 / ratio) - 1;
    return lead < negligible
               ? fmt::format("Buy the cheaper of {} and {}: {}, they are equally fast.",
                             title_of(baseline_), title_of(contender_), effort_text(last_.effort))
               : fmt::format("Buy {} if it costs under {} more than {}, and otherwise not.",
                             title_of(winner), share_text(lead), title_of(other));
  }

  [[nodiscard]] std::string gains() const {
    std::string text =
        gain_sentence(scenario_, decision_.contender, decision_.baseline, first_.gain) + " " +
        effort_text(first_.effort);
    std::vector<std::string> later;
    for (const Standing& standing : decision_.standings) {
      if (&standing != &first_) {
        later.push_back(with_interval(standing.gain, gain_text) + " " +
                        effort_text(standing.effort));
      }
    }
    text += later.empty() ? "." : fmt::format(". The gain is {}.", join(later, ", and "));
    if (last_.cases > 1) {
      text += fmt::format(" Each is a mean of {} simulated cases.", last_.cases);
    }
    if (decision_.from_full_queue) {
      text += " Arrivals cap every system alike, so this is from a full queue.";
    }
    for (const auto& [count, fabric] :
         {std::pair(last_.only_contender, &contender_), {last_.only_baseline, &baseline_}}) {
      text += count > 0 ? fmt::format(" It leaves out {} that only {} can hold.",
                                      counted(count, "case"), fabric->id)
                        : "";
    }
    return text;
  }

  [[nodiscard]] std::string price() const {
    std::string text = fmt::format("{} stops paying above {}", contender_.id, worth(last_));
    if (&first_ != &last_) {
      text +=
          fmt::format("; if both must run as given, with stock settings, above {}", worth(first_));
    }
    return text + (baseline_.cost.price.value_or(0) > 0 ? "." : ". That leaves electricity aside.");
  }

  [[nodiscard]] std::string confidence() const {
    const FabricSpec& winner = last_.contender_leads() ? contender_ : baseline_;
    return fmt::format("The chance that {} really is the {} is {}.", winner.id,
                       last_.cost_ratio ? "better buy" : "faster", confidence_text(last_.chance));
  }

  [[nodiscard]] std::string unstated() const {
    std::vector<std::string> cases;
    cases.reserve(decision_.unstated.size());
    for (const UnstatedGain& it : decision_.unstated) {
      cases.push_back(fmt::format("{} with {}", gain_text(it.gain.value), it.name));
    }
    if (decision_.cut_short) {
      return "These runs are too large to try other layouts and hosts; `plan` searches layouts.";
    }
    return cases.empty() ? ""
                         : fmt::format(
                               "What you have not told us is not in the intervals: the gain with "
                               "stock settings would be {}.",
                               listed(cases));
  }

 private:
  [[nodiscard]] std::string worth(const Standing& standing) const {
    if (baseline_.cost.price.value_or(0) <= 0) {
      const auto [gain, range] = standing.gain;
      const auto times = [](double it) { return fmt::format("{:.2f}", 1 + it); };
      return fmt::format("{} ({} to {}) times {}", times(gain), times(range.low), times(range.high),
                         &standing == &last_ ? "the price of " + baseline_.id : "that price");
    }
    return standing.break_even_price
               ? price_text(*standing.break_even_price, scenario_.economics.currency)
               : "a price of zero, because of its electricity";
  }

  const Scenario& scenario_;
  const PurchaseDecision& decision_;
  const Standing& first_;
  const Standing& last_;
  const FabricSpec& contender_;
  const FabricSpec& baseline_;
};

/// For the first model, workload and load of the grid.
std::string first_case_sentence(const Scenario& scenario, const Comparison& comparison) {
  const Selection& grid = scenario.grid;
  Cell cell{0, grid.models.front(), grid.lengths.front(), grid.loads.front()};
  std::vector<std::string> parts;
  for (const std::size_t fabric : grid.fabrics) {
    cell.fabric = fabric;
    const CellResult& result = comparison.cells.at(cell);
    const std::string& id = scenario.fabrics[fabric].id;
    if (result.job_time) {
      parts.push_back(fmt::format("{} on {}{}", long_time_text(*result.job_time), id,
                                  result.job_cost
                                      ? fmt::format(" ({} {})", estimate_text(*result.job_cost),
                                                    scenario.economics.currency)
                                      : ""));
    } else if (const auto& run = result.outcome.prediction; run && run->arrivals) {
      parts.push_back(fmt::format("{} ms on {}{}", estimate_text(in_ms(run->ttft_p99)), id,
                                  run->within_limits ? fmt::format(" ({} within the limits)",
                                                                   share_text(*run->within_limits))
                                                     : ""));
    }
  }
  const std::string& model = scenario.models[cell.model].name;
  return parts.empty() ? ""
         : scenario.training
             ? fmt::format("Training {} takes {}.", model, listed(parts))
             : fmt::format("For {} under arrivals ({}), 99% of first tokens come within {}.", model,
                           load_text(scenario.loads[cell.load]), listed(parts));
}

std::string claims_sentence(const std::vector<ClaimVerdict>& claims) {
  std::vector<std::string> counts;
  for (const std::optional<bool> holds : {std::optional(true), std::optional(false), {}}) {
    const auto count =
        std::ranges::count(claims, holds, [](auto& claim) { return claim.deciding().holds; });
    std::string verb = verdict_text(holds);
    if (holds.has_value() && count > 1) {
      verb.pop_back();
    }
    if (count > 0) {
      counts.push_back(fmt::format("{} {}", count, verb));
    }
  }
  const auto leaning = std::ranges::count_if(claims, [](const ClaimVerdict& claim) {
    return !claim.deciding().holds.has_value() && claim.holds_without_errors();
  });
  return fmt::format(
      "Claims: {}{}.", join(counts, ", "),
      leaning > 0 ? fmt::format(" ({} would hold but for the error bars)", leaning) : "");
}

}  // namespace

std::string effort_text(Effort effort) {
  return effort == Effort::stock   ? "with stock settings"
         : effort == Effort::tuned ? "with NCCL tuned for free (NCCL_P2P_LEVEL=SYS)"
                                   : "with each side tuned and in its best layout";
}

std::string verdict_text(std::optional<bool> holds) {
  return !holds ? "cannot be told" : (*holds ? "holds" : "fails");
}

std::vector<std::string> answer_of(const Scenario& scenario, const Comparison& comparison) {
  const std::optional<PurchaseDecision>& decision = comparison.decision;
  std::vector<std::string> sentences;
  if (decision) {
    const DecisionWords words(scenario, *decision);
    sentences = {words.what_to_buy(),
                 words.gains(),
                 first_case_sentence(scenario, comparison),
                 words.price(),
                 words.confidence(),
                 words.unstated(),
                 measure_next_sentence(decision->measure_next)};
  }
  const std::vector<std::size_t>& fabrics = scenario.grid.fabrics;
  for (std::size_t index = 1; index < fabrics.size(); ++index) {
    const std::optional<GainSummary>& gain = comparison.gains[index - 1];
    if (!gain) {
      sentences.push_back(fmt::format("As given, no workload fits both {} and {}.",
                                      title_of(scenario.fabrics[fabrics[index]]),
                                      title_of(scenario.fabrics[fabrics.front()])));
    } else if (!decision || decision->baseline != fabrics.front() ||
               decision->contender != fabrics[index]) {
      sentences.push_back("As given, " +
                          gain_sentence(scenario, fabrics[index], fabrics.front(), gain->mean) +
                          ".");
    }
  }
  if (!comparison.claims.empty()) {
    sentences.push_back(claims_sentence(comparison.claims));
  }
  std::erase(sentences, "");
  return sentences;
}

}  // namespace fabricast
