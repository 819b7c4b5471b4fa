#include "scenarios/studies/compare/verdict.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

namespace fabricast {
namespace {

/// A measure's figures, each with the sentence that explains it.
struct Evidence {
  std::vector<Sample> samples;
  std::vector<std::string> accounts;
  /// Why a figure is missing, if one is.
  std::string refusal;
};

bool passes_at(const Check& check, double value) {
  switch (check.test) {
    case Test::at_least:
      return value >= check.claimed;
    case Test::above:
      return value > check.claimed;
    case Test::at_most:
      return value <= check.claimed;
    case Test::below:
      return value < check.claimed;
    default:
      return std::abs(value - check.claimed) <= check.within * std::abs(check.claimed);
  }
}

std::string load_in_words(const Workload& load) {
  if (load.clients) {
    return fmt::format("{} client{}", *load.clients, *load.clients == 1 ? "" : "s");
  }
  return load.requests_per_s ? fmt::format("{:g} requests/s", *load.requests_per_s)
         : load.as_logged    ? "its logged arrivals"
                             : "a full queue";
}

std::string cell_text(const Scenario& scenario, Metric metric, const Cell& cell) {
  const std::string& model = scenario.models[cell.model].name;
  if (needs_serving(metric) && !scenario.training) {
    return fmt::format("for {}, {} with {}: ", model, lengths_text(scenario.lengths[cell.lengths]),
                       load_in_words(scenario.loads[cell.load]));
  }
  return metric <= Metric::train_tok_s ? fmt::format("for {}: ", model) : "";
}

Evidence gather(const Measure& measure, const Simulations& simulations) {
  Evidence evidence;
  for (const auto& [subject, baseline] : measure.pairings) {
    Reading own = simulations.read(measure.metric, subject, measure);
    if (own.sample && baseline) {
      const Reading other = simulations.read(measure.baseline_metric, *baseline, measure);
      const auto relate = measure.relation == Relation::gain ? gain_of : ratio_of;
      own = other.sample ? Reading{relate(*own.sample, *other.sample),
                                   fmt::format("{} and {}", own.account, other.account)}
                         : other;
    }
    const std::string account =
        cell_text(simulations.scenario(), measure.metric, subject) + own.account;
    if (!own.sample) {
      return {.refusal = account};
    }
    evidence.samples.push_back(*own.sample);
    evidence.accounts.push_back(account);
  }
  return evidence;
}

std::string mean_text(const Measure& measure, const Evidence& evidence) {
  const double mean = mean_of(evidence.samples).figure().value;
  return measure.relation == Relation::gain ? fmt::format("{:+.0f}%", mean * 100)
                                            : estimate_text(mean);
}

Evidence subtracted(const Check& check, Evidence own, const Evidence& other) {
  if (!own.refusal.empty() || !other.refusal.empty()) {
    return own.refusal.empty() ? other : own;
  }
  if (check.take == Aggregate::mean) {
    return {{difference_of(mean_of(own.samples), mean_of(other.samples))},
            {fmt::format("the mean is {} over {} cells, against {} over the other {}",
                         mean_text(check.measure, own), own.samples.size(),
                         mean_text(*check.minus, other), other.samples.size())}};
  }
  for (std::size_t index = 0; index < own.samples.size(); ++index) {
    own.samples[index] = difference_of(own.samples[index], other.samples[index]);
    own.accounts[index] += "; against that, " + other.accounts[index];
  }
  return own;
}

/// How many cells pass, and the story of the one nearest to the aggregate.
std::string reason_for(const Check& check, const Evidence& evidence, double aggregate) {
  if (evidence.samples.size() == 1) {
    return evidence.accounts.front();
  }
  const auto nearest = std::ranges::min_element(evidence.samples, {}, [&](const Sample& sample) {
    return std::abs(sample.figure().value - aggregate);
  });
  constexpr std::array<std::string_view, 3> roles{"least", "greatest", "most typical"};
  std::string story = fmt::format("the {} is {}", roles.at(static_cast<std::size_t>(check.take)),
                                  evidence.accounts[nearest - evidence.samples.begin()]);
  if (check.test == Test::about) {
    return story;
  }
  const auto passing = std::ranges::count_if(evidence.samples, [&](const Sample& sample) {
    return passes_at(check, sample.figure().value);
  });
  return fmt::format("{} of {} cells meet it before error bars; {}", passing,
                     evidence.samples.size(), story);
}

CheckVerdict judge_check(const Check& check, const Simulations& simulations) {
  Evidence evidence = gather(check.measure, simulations);
  if (check.minus) {
    evidence = subtracted(check, evidence, gather(*check.minus, simulations));
  }
  if (!evidence.refusal.empty()) {
    return {.check = check, .reason = evidence.refusal};
  }
  const Figure figure = check.take == Aggregate::min   ? least_of(evidence.samples)
                        : check.take == Aggregate::max ? greatest_of(evidence.samples)
                                                       : mean_of(evidence.samples).figure();
  return {check, figure, passes(check, figure.interval), reason_for(check, evidence, figure.value)};
}

}  // namespace

const CheckVerdict& ClaimVerdict::deciding() const {
  return *std::ranges::min_element(checks, {}, [](const CheckVerdict& verdict) {
    return !verdict.holds ? 1 : (*verdict.holds ? 2 : 0);
  });
}

bool ClaimVerdict::holds_without_errors() const {
  return std::ranges::all_of(checks, [](const CheckVerdict& verdict) {
    return verdict.simulated && passes_at(verdict.check, verdict.simulated->value);
  });
}

std::optional<bool> passes(const Check& check, Interval interval) {
  // The values that pass form one range, which reaches the claimed figure.
  const bool low = passes_at(check, interval.low);
  const bool agree =
      low == passes_at(check, interval.high) &&
      (low || !passes_at(check, std::clamp(check.claimed, interval.low, interval.high)));
  return agree ? std::optional(low) : std::nullopt;
}

ClaimVerdict judge(const Claim& claim, const Simulations& simulations) {
  ClaimVerdict verdict{.name = claim.name};
  for (const Check& check : claim.checks) {
    verdict.checks.push_back(judge_check(check, simulations));
  }
  return verdict;
}

}  // namespace fabricast
