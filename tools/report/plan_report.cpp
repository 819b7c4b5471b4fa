#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "scenarios/studies/plan/hand_over.hpp"
#include "tools/render/fabric_labels.hpp"
#include "tools/render/text_table.hpp"
#include "tools/report/page.hpp"
#include "tools/report/plan_text.hpp"
#include "tools/report/reports.hpp"

namespace fabricast {
namespace {

/// More would drown a picture. A table lists them all.
constexpr std::size_t most_drawn = 6;

/// The best few, less those so far behind that they would dwarf the others.
std::vector<const Option*> leaders_of(const Plan& plan, const Ranking& ranking) {
  std::vector<const Option*> leaders = highlights_of(plan, ranking, most_drawn);
  while (leaders.size() > 2 && leaders.back()->cost.value > 4 * leaders.front()->cost.value) {
    leaders.pop_back();
  }
  return leaders;
}

std::string limits_text(const LatencyLimits& limits) {
  constexpr ByLatency<std::string_view> waits{{"Their mean wait for the first token (TTFT)",
                                               "Their mean wait between tokens (TPOT)",
                                               "For 99% of them, the wait for the first token",
                                               "For 99% of them, the wait between tokens"}};
  std::string text;
  for (const Latency which : all_latencies) {
    if (const std::optional<Duration> limit = limits[which]) {
      text += fmt::format(" {} may be up to {:.10g} ms.", waits[which], in_ms(*limit));
    }
  }
  return text;
}

class PlanReport {
 public:
  PlanReport(const Plan& plan, const Ranking& ranking)
      : plan_(plan),
        ranking_(ranking),
        leaders_(leaders_of(plan, ranking)),
        page_(plan.heading, ranking.warnings, answer_of(plan, ranking)) {}

  std::string write(std::size_t picked) {
    if (!leaders_.empty()) {
      add_order(ranking_.options[picked]);
      add_costs();
      add_front();
      page_.measurements(ranking_.contest.value_or(Contest()).measure_next);
      page_.start_details();
      add_launch(ranking_.options[picked]);
      add_flips();
      add_runner_up();
      if (!plan_.training) {
        add_throughput();
        add_gains();
        add_time();
      }
      add_ranking();
    }
    add_rejections();
    add_assumptions();
    return page_.finish();
  }

 private:
  [[nodiscard]] const FabricSpec& spec_of(const Option& option) const {
    return plan_.candidates[option.offer.candidate].fabric;
  }

  void add_fabric(const Option& option) {
    page_.fabric(spec_of(option), option.offer.communication_share, option.offer.bottleneck);
  }

  void add_order(const Option& option) {
    page_.section(
        option.ownership.rented ? "What to rent" : "What to order",
        fmt::format("{} of {}, drawing {} W together.",
                    counted(static_cast<std::size_t>(option.servers), "server"), option.name,
                    estimate_text(in_watts(option.ownership.power) * option.servers)));
    page_.table(parts_rows(plan_, option));
    add_fabric(option);
  }

  void add_launch(const Option& option) {
    if (!plan_.training) {
      page_.section("How to start it", "On each server of " + option.name + ":");
      page_.code(launch_lines(plan_, option.offer));
    }
  }

  void add_front() {
    Series all{"a system", {}, Marks::markers};
    Series front{"none is both cheaper and faster"};
    for (const Option& option : ranking_.options) {
      if (!option.ownership.rented) {
        all.points.push_back({option.ownership.price, option.output_tok_s.value});
      }
    }
    for (const Option* option : front_of(ranking_)) {
      front.points.push_back({option->ownership.price, option->output_tok_s.value});
    }
    if (all.points.size() > most_drawn) {
      page_.figure(draw_charts({{"What more money buys",
                                 {.label = "price of one server, " + plan_.economics.currency},
                                 {.label = "tokens/s"},
                                 {all, front}}},
                               {"Tokens/s against price", 1, 760, 240}),
                   {}, true);
    }
  }

  void add_costs() {
    page_.section("What a million tokens cost",
                  fmt::format("In {}, for {} of {}. At its break-even price a system ties with the "
                              "winner, or the winner with the next.",
                              plan_.economics.currency, leaders_.size(),
                              counted(ranking_.options.size(), "system")));
    std::vector<StackedBar> bars;
    Rows rows{{"system", "price", "tokens/s", "servers", "break-even price",
               "chance to beat the winner"}};
    for (const Option* option : leaders_) {
      bars.push_back({.label = option->name,
                      .lengths = {option->cost_parts.purchase, option->cost_parts.electricity},
                      .note = with_interval(option->cost)});
      rows.body.push_back({option->name, price_of(*option), figure_text(option->output_tok_s.value),
                           fmt::format("{:.0f}", option->servers),
                           option->break_even_price
                               ? with_interval(*option->break_even_price, estimate_text)
                               : "none",
                           option->chance_cheaper ? chance_text(*option->chance_cheaper) : ""});
    }
    page_.figure(draw_stacked_bars({"purchase or rent", "electricity"}, bars), {}, true);
    page_.table(rows);
  }

  void add_flips() {
    if (!ranking_.contest || ranking_.contest->flips.empty()) {
      return;
    }
    page_.section(
        "What would change the choice",
        "The two leaders' prices, the economics and the workload mix are each moved alone, up to "
        "tenfold, and the latency allowed up by a quarter. Only those that change the winner are "
        "listed. Any other system wins below its break-even price.");
    Rows rows{{"if", "the winner is"}};
    for (const Flip& flip : ranking_.contest->flips) {
      rows.body.push_back({change_text(flip), flip.winner});
    }
    page_.table(rows);
  }

  void add_runner_up() {
    if (ranking_.contest) {
      page_.section("The runner-up", "A link or part that limits communication is marked in red.");
      add_fabric(ranking_.options[ranking_.contest->runner_up]);
    }
  }

  void add_throughput() {
    page_.section("Tokens per second, and how long users wait",
                  "Both charts stop at the latency limits. The first follows each system's chosen "
                  "layout, with the 80% interval of its chosen point as a band. The second shows "
                  "the most that any layout serves at each wait between tokens.");
    const Axis tok_s{.label = "output tokens/s", .from = 0};
    Chart by_clients{"As users are added", {.label = "concurrency", .logarithmic = true}, tok_s};
    Chart by_latency{"The frontier", {.label = "ms between tokens (TPOT)", .from = 0}, tok_s};
    for (const Option* option : leaders_) {
      Series& curve = by_clients.series.emplace_back(Series{option->name});
      for (const OperatingPoint& point :
           operating_points(plan_.mix, option->offer.curves.front())) {
        const Interval band = interval_around(point.output_tok_s, option->offer.terms);
        curve.points.push_back({1.0 * point.clients, point.output_tok_s, band.low, band.high});
      }
      Series& frontier = by_latency.series.emplace_back(Series{option->name});
      for (const OperatingPoint& point : option->frontier) {
        frontier.points.push_back({in_ms(point.waits[Latency::tpot]), point.output_tok_s});
      }
    }
    page_.figure(draw_charts({by_clients, by_latency},
                             {"Output tokens/s against concurrency and latency", 2, 450, 320}));
  }

  void add_gains() {
    if (leaders_.size() < 2) {
      return;
    }
    const Option& winner = *leaders_.front();
    page_.section("Speed on each workload",
                  fmt::format("Output tokens/s of one server, compared with {}. A workload such as "
                              "1000/300 means 1000 tokens read and 300 written in each request.",
                              winner.name));
    std::vector<std::string> columns(plan_.mix.size());
    for (std::size_t index = 0; index < columns.size(); ++index) {
      columns[index] = plan_.workload_name(index);
    }
    std::vector<HeatRow> rows;
    for (const Option* option : std::span(leaders_).subspan(1)) {
      rows.push_back({option->name});
      for (std::size_t index = 0; index < columns.size(); ++index) {
        const double gain = option->offer.point.runs[index].output_tok_s /
                                winner.offer.point.runs[index].output_tok_s -
                            1;
        rows.back().cells.push_back({gain, gain_text(gain)});
      }
    }
    page_.figure(draw_heat_map("workload", columns, rows));
  }

  void add_time() {
    page_.section("Where the time goes",
                  "The time that one server takes for the same work; shorter is better. A fabric "
                  "can shorten only the last two parts, in which GPUs wait for each other.");
    std::vector<StackedBar> bars;
    bars.reserve(leaders_.size());
    for (const Option* option : leaders_) {
      bars.push_back(
          time_bar(option->offer.shares, 1 / option->output_tok_s.value,
                   {.label = option->name,
                    .note = percent(option->offer.communication_share) + " on the fabric"}));
    }
    page_.figure(draw_time_bars(bars));
  }

  void add_rejections() {
    if (ranking_.rejected.empty()) {
      return;
    }
    page_.section("Rejected");
    Rows rows{{"system", "reason"}};
    for (const auto& [fabric, reason] : ranking_.rejected) {
      rows.body.push_back({fabric, reason});
    }
    page_.table(rows);
  }

  void add_assumptions() {
    std::vector<std::string> items;
    items.reserve(plan_.models.size() + plan_.mix.size());
    for (const ServedModel& model : plan_.models) {
      items.push_back(fmt::format("{}: {}.", model.name,
                                  plan_.training ? job_text(plan_.training->jobs.front())
                                                 : deployment_text(model.deployment)));
    }
    for (const MixEntry& entry : plan_.mix) {
      const Workload& lengths = entry.lengths;
      items.push_back(fmt::format(
          "{} of requests are for {}, and read {} tokens and write {}{}.{}", percent(entry.share),
          plan_.models[entry.model].name, lengths.input_tokens, lengths.output_tokens,
          lengths.log ? " on average, as in " + lengths.log->file : "", limits_text(entry.limits)));
    }
    items.push_back(economics_text(plan_.economics) +
                    " Idle power, rack space, staff and financing are left out.");
    items.push_back(
        fmt::format("Where no power is given, a server draws what its GPUs are predicted to (in "
                    "training, their "
                    "rating), the rated power of its CPUs and switches, and {:g} W more, besides "
                    "its NVSwitches.",
                    in_watts(rest_of_server)));
    items.push_back(fmt::format("The search covered {} of fabric, layout and settings.",
                                counted(ranking_.combinations, "combination")));
    page_.assumptions(items);
  }

  void add_ranking() {
    page_.section("The whole ranking", "A star marks tuned settings.");
    std::vector<const Option*> all(ranking_.options.size());
    std::ranges::transform(ranking_.options, all.begin(), [](const Option& it) { return &it; });
    const Rows figures = figure_rows(plan_, all);
    Rows rows{concatenated({figures.header, {"price"}})};
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Option& option = *all[index];
      rows.body.push_back(concatenated({figures.body[index], {price_of(option)}}));
      if (std::ranges::count(leaders_, &option) > 0) {
        std::vector<std::string> tuned;
        for (const ChosenRun& run : option.offer.runs) {
          tuned = concatenated({tuned, run.variant.tuned});
        }
        rows.body.push_back(
            {fmt::format("{}; {}{}.", parts_text(spec_of(option)), settings_text(spec_of(option)),
                         tuned.empty() ? "" : "; tuned with " + listed(tuned))});
      }
    }
    page_.table(rows);
  }

  const Plan& plan_;
  const Ranking& ranking_;
  std::vector<const Option*> leaders_;
  Page page_;
};

}  // namespace

std::string plan_report(const Plan& plan, const Ranking& ranking, std::size_t picked) {
  return PlanReport(plan, ranking).write(picked);
}

}  // namespace fabricast
