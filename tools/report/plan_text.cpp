#include "tools/report/plan_text.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "base/text.hpp"
#include "scenarios/studies/plan/hand_over.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t options_shown = 12;
constexpr std::size_t rejections_shown = 5;

/// Long names go above the table, which would otherwise outgrow the terminal.
std::string option_table(const Plan& plan, const Ranking& ranking,
                         const std::vector<const Option*>& options) {
  constexpr std::size_t longest_name = 28;
  const bool numbered = std::ranges::any_of(
      options, [](const Option* option) { return option->name.size() > longest_name; });
  std::string key;
  Rows rows = figure_rows(plan, options);
  for (std::size_t index = 0; index < options.size() && numbered; ++index) {
    rows.body[index].front() = fmt::format("#{}", options[index] - ranking.options.data() + 1);
    key += fmt::format("{:<5}{}\n", rows.body[index].front(), options[index]->name);
  }
  const bool starred = std::ranges::any_of(
      options, [](const Option* option) { return contains(layouts_of(*option), "*"); });
  return (numbered ? key + "\n" : "") + terminal_table(rows) +
         (starred ? "* with tuned settings, which --format json lists.\n" : "");
}

std::string more_text(std::size_t count, std::size_t shown, std::string_view kind = "") {
  return count > shown ? fmt::format("--format json lists {} more{}.\n", count - shown, kind) : "";
}

std::string front_text(const Plan& plan, const Ranking& ranking) {
  const std::vector<const Option*> front = front_of(ranking);
  if (ranking.options.size() <= options_shown || front.size() < 2) {
    return "";
  }
  Rows rows{{"the fastest for its price", plan.economics.currency, "tok/s"}};
  for (const Option* option : front) {
    rows.body.push_back({option->name, price_of(*option), figure_text(option->output_tok_s.value)});
  }
  return "\n" + terminal_table(rows);
}

std::string hand_over_text(const Plan& plan, const Option& option) {
  const std::string launch = launch_lines(plan, option.offer);
  return fmt::format("\nTo {} ({} of {}):\n", option.ownership.rented ? "rent" : "order",
                     counted(static_cast<std::size_t>(option.servers), "server"), option.name) +
         terminal_table(parts_rows(plan, option)) +
         (launch.empty() ? "" : fmt::format("\nTo start it:\n{}\n", launch));
}

}  // namespace

std::string price_of(const Option& option) {
  return figure_text(option.ownership.price) + (option.ownership.rented ? " an hour" : "");
}

std::string layouts_of(const Option& option) {
  std::vector<std::string> layouts;
  layouts.reserve(option.offer.runs.size());
  for (const ChosenRun& run : option.offer.runs) {
    layouts.push_back(run.layout_name + (run.variant.tuned.empty() ? "" : "*"));
  }
  return join(layouts, "; ");
}

Rows figure_rows(const Plan& plan, const std::vector<const Option*>& options) {
  const std::string& currency = plan.economics.currency;
  const auto is_limited = [&](Latency which) {
    return std::ranges::any_of(plan.mix,
                               [&](auto& entry) { return entry.limits[which].has_value(); });
  };
  const bool serves = !plan.training;
  const bool whole_job = plan.training && plan.training->tokens;
  Rows rows{{}, std::vector<std::vector<std::string>>(options.size())};
  const auto add = [&](bool wanted, const std::string& heading,
                       const std::function<std::string(const Option&)>& cell) {
    for (std::size_t index = 0; index < options.size() && wanted; ++index) {
      rows.body[index].push_back(cell(*options[index]));
    }
    if (wanted) {
      rows.header.push_back(heading);
    }
  };
  const auto wait = [](Latency which) {
    return [=](const Option& it) { return figure_text(in_ms(it.offer.point.waits[which])); };
  };
  add(true, "fabric", &Option::name);
  add(true, "layout", layouts_of);
  add(serves, "clients", [](const Option& it) { return std::to_string(it.offer.point.clients); });
  add(true, "tok/s", [](const Option& it) { return figure_text(it.output_tok_s.value); });
  add(plan.tuning.any(), "stock",
      [](const Option& it) { return it.offer.stock ? figure_text(it.offer.stock->tok_s) : "-"; });
  add(serves, "TTFT ms", wait(Latency::ttft));
  add(is_limited(Latency::ttft_p99), "p99", wait(Latency::ttft_p99));
  add(serves, "TPOT ms", wait(Latency::tpot));
  add(is_limited(Latency::tpot_p99), "p99", wait(Latency::tpot_p99));
  add(serves, "servers", [](const Option& it) { return fmt::format("{:.0f}", it.servers); });
  add(whole_job, "job time", [](const Option& it) { return long_time_text(*it.job_time); });
  add(whole_job, "job " + currency, [](const Option& it) { return estimate_text(*it.job_cost); });
  add(true, "tok/J", [](const Option& it) { return figure_text(it.tokens_per_joule); });
  add(true, currency + "/Mtok", [](const Option& it) { return figure_text(it.cost.value); });
  return rows;
}

Rows parts_rows(const Plan& plan, const Option& option) {
  const auto money = [](std::optional<double> price, double times) {
    return price ? figure_text(*price * times) : "";
  };
  Rows rows{{"part", "id", "per server", "count", "each", plan.economics.currency}};
  for (const PartLine& part : plan.candidates[option.offer.candidate].parts) {
    const double count = part.count * option.servers;
    rows.body.push_back({part.name, part.id, std::to_string(part.count),
                         fmt::format("{:.0f}", count), money(part.price, 1),
                         money(part.price, count)});
  }
  rows.stressed.insert(rows.body.size());
  rows.body.push_back({option.ownership.rented ? "In all, for each hour" : "In all", "", "", "", "",
                       money(option.ownership.price, option.servers)});
  return rows;
}

std::vector<const Option*> front_of(const Ranking& ranking) {
  std::vector<const Option*> front;
  for (const Option& option : ranking.options) {
    if (option.on_front) {
      front.push_back(&option);
    }
  }
  std::ranges::sort(front, {}, [](const Option* option) { return option->ownership.price; });
  return front;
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
             better->ownership.rented == option.ownership.rented &&
             std::abs(option.output_tok_s.value / better->output_tok_s.value - 1) < same_speed;
    };
    const bool runner_up =
        ranking.contest && &option == &ranking.options[ranking.contest->runner_up];
    if (shown.size() < count &&
        (ranking.options.size() <= count || runner_up || std::ranges::none_of(shown, is_like))) {
      shown.push_back(&option);
    }
  }
  return shown;
}

std::string plan_text(const Plan& plan, const Ranking& ranking, std::size_t picked) {
  std::string text = terminal_answer(plan.heading.name, answer_of(plan, ranking));
  if (!ranking.options.empty()) {
    const std::vector<const Option*> shown = highlights_of(plan, ranking, options_shown);
    text += "\n" + option_table(plan, ranking, shown) +
            more_text(ranking.options.size(), shown.size(), ", such as dearer copies of these") +
            front_text(plan, ranking);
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
  text +=
      "\n" +
      wrapped(fmt::format(
          "Searched {} of fabric, layout and settings{}. Assumptions: {}",
          counted(ranking.combinations, "combination"),
          plan.tuning.any() ? "" : " (all stock; `tune = true` tries others)",
          join(concatenated({plan.heading.assumptions, {economics_text(plan.economics)}}), " ")));
  if (ranking.contest && !ranking.contest->measure_next.empty()) {
    text += "\nTo measure next:\n" + measurement_lines(ranking.contest->measure_next) + "\n";
  }
  return text + (ranking.options.empty() ? "" : hand_over_text(plan, ranking.options[picked]));
}

}  // namespace fabricast
