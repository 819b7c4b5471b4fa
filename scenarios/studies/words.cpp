#include "scenarios/studies/words.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"

namespace fabricast {

std::string gain_text(double gain) {
  return std::abs(gain) < 0.005 ? "0%" : fmt::format("{:+.0f}%", gain * 100);
}

std::string share_text(double share) {
  return fmt::format("{:.{}f}%", share * 100, std::abs(share) < 0.0995 ? 1 : 0);
}

std::string chance_text(double chance) {
  return chance > 0.99   ? "over 99%"
         : chance < 0.01 ? "under 1%"
                         : fmt::format("{:.0f}%", chance * 100);
}

std::string with_interval(const Figure& figure, std::string (*spell)(double)) {
  const std::string low = spell(figure.interval.low);
  const std::string high = spell(figure.interval.high);
  return low == high ? spell(figure.value)
                     : fmt::format("{} ({} to {})", spell(figure.value), low, high);
}

std::string price_text(const Figure& price, std::string_view unit) {
  return with_interval(price, estimate_text)
      .insert(estimate_text(price.value).size(), fmt::format(" {}", unit));
}

std::string long_time_text(Duration time) {
  const double hours = in_seconds(time) / 3600;
  return hours < 2    ? figure_text(hours * 60) + " minutes"
         : hours < 48 ? figure_text(hours) + " hours"
                      : figure_text(hours / 24) + " days";
}

std::string load_text(const Workload& workload) {
  if (workload.as_logged) {
    return "as logged";
  }
  if (workload.requests_per_s) {
    return fmt::format("{:g}/s", *workload.requests_per_s);
  }
  return workload.clients ? std::to_string(*workload.clients) : "max";
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::vector<std::string> items, std::string_view last_joint) {
  if (items.size() < 2) {
    return join(items, "");
  }
  const std::string last = items.back();
  items.pop_back();
  return fmt::format("{} {} {}", join(items, ", "), last_joint, last);
}

std::string confidence_text(double chance) {
  return chance_text(chance) + (chance < 0.7 ? ", so this is a close call" : "");
}

std::string measure_next_sentence(const std::vector<NextMeasurement>& next) {
  if (next.empty()) {
    return "No single measurement would make this much surer.";
  }
  std::vector<std::string> requests;
  for (std::size_t index = 0; index < next.size(); ++index) {
    const NextMeasurement& it = next[index];
    if (index > 0 && it.interval == next[index - 1].interval) {
      continue;
    }
    std::string which = it.interval;
    std::ranges::replace(which, ' ', '-');
    requests.push_back(fmt::format(
        "{} on {} should narrow the {}interval by {}", it.what,
        it.needs_both ? fmt::format("both {} and {}", it.fabric, next.at(index + 1).fabric)
                      : it.fabric,
        which.empty() ? "" : which + " ", share_text(it.narrows_by)));
  }
  return fmt::format("To be surer, measure: {}.", join(requests, "; "));
}

}  // namespace fabricast
