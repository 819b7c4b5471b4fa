#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "tests/scenarios/studies/plans.hpp"

namespace fabricast::testing {
namespace {

const std::string traffic = R"(
model = "llama-3.1-8b"
workload = [{ input = 200, output = 20, share = 3 }, { input = 800, output = 10, share = 1 }]
limits = { ttft = "200 ms", tpot = "25 ms" }
demand = { output_tok_s = 100_000 }
)";
const std::string replicas = traffic + "layout = { tp = 1, replicas = 8 }\n";

TEST_CASE("a token's cost is the purchase over the busy lifetime, and electricity") {
  const Economics economics{
      .lifetime_years = 2, .utilisation = 0.5, .electricity_per_kwh = 0.2, .pue = 1.5};
  // One busy year at 1,000 tokens/s is 31,536 million tokens, and a million takes 1,000 s.
  const TokenCost cost = token_cost(economics, {31'536, watts(3600)}, 1000);
  CHECK(cost.purchase == within(1e-12, 1));
  CHECK(cost.electricity == within(1e-12, 0.3));
  CHECK(price_for_cost(economics, {0, watts(3600)}, 1000, 2.3) == within(1e-12, 2 * 31'536));
}

TEST_CASE("a mix shares a system's time") {
  // Each request of the first kind takes 1 s, and each of the second 3 s.
  CHECK(mixed_tok_s({{{1, 100}, 0.5}, {{1, 30}, 0.5}}, {100, 10}) == within(1e-12, 130.0 / 4));
}

TEST_CASE("the search ends at the latency limits, and no fixed choice does much better") {
  const std::string one = candidate("hgx-h100", 1e5);
  const Ranking ranking = ranking_of(traffic + one);
  CHECK(ranking.combinations == 10);
  CHECK_FALSE(ranking.contest.has_value());
  const Option& best = ranking.options.at(0);
  const OperatingPoint& point = best.offer.point;
  for (const RunPoint& run : point.runs) {
    CHECK(run.waits[Latency::tpot] <= milliseconds(25));
    CHECK(run.waits[Latency::ttft] <= milliseconds(200));
  }
  CHECK(point.runs[0].clients > point.clients);
  CHECK(point.runs[1].clients < point.clients);
  CHECK(point.time_shares[0] + point.time_shares[1] == within(1e-12, 1));
  CHECK(best.servers == std::ceil(100'000 / point.output_tok_s));
  CHECK(best.cost_at_demand >= best.cost.value);

  const Ranking listed = ranking_of(traffic + "concurrency = [8, 24, 48, 72, 96, 160]\n" + one);
  CHECK(listed.options.at(0).output_tok_s.value <= 1.02 * point.output_tok_s);

  const std::vector<OperatingPoint>& frontier = best.frontier;
  CHECK(frontier.size() > 2);
  CHECK(std::ranges::is_sorted(frontier, {}, &OperatingPoint::output_tok_s));
  CHECK(frontier.back().output_tok_s == point.output_tok_s);
}

TEST_CASE("the search climbs past the dip of a pipeline that its prompts do not fill") {
  const std::string plan =
      "model = 'llama-3.1-8b'\nworkload = { input = 1000, output = 2 }\nlayout = { tp = 1, pp = 8 "
      "}\n";
  const auto best = [&](const std::string& more) {
    return ranking_of(plan + more + candidate("hgx-h100", 1e5)).options.front().output_tok_s.value;
  };
  CHECK(best("") > 0.98 * best("concurrency = [64, 512]\n"));
}

TEST_CASE("a grid's [serving] keys win over the plan's, and a misspelt one is an error") {
  const auto with_grid = [](const std::string& key) {
    return "serving = { max_sequences = 1 }\n" + replicas + candidate("hgx-h100", 1e5) +
           "grid = { serving = { " + key + " = [1, 64] } }\n";
  };
  const Ranking ranking = ranking_of(with_grid("max_sequences"));
  CHECK(ranking.options[0].output_tok_s.value > 2 * ranking.options[1].output_tok_s.value);
  CHECK_CONTAINS(error_in(with_grid("max_sequence")), "p.toml:");
}

TEST_CASE("at its break-even price a system ties, and there the choice flips") {
  const auto with_hgx_at = [](double price) {
    return ranking_of(replicas + candidate("dual-switch-144", 1e5) + candidate("hgx-h100", price));
  };
  const Ranking dear = with_hgx_at(6e5);
  const Option& hgx = dear.options.at(1);
  REQUIRE(hgx.name == "hgx-h100");
  CHECK(dear.contest->faster == 1);
  const Figure price = *hgx.break_even_price;
  CHECK(price.interval.low < price.value);
  CHECK(price.interval.high > price.value);
  CHECK(std::abs(dear.contest->chance_to_stay_ahead + *hgx.chance_cheaper - 1) < 0.02);

  const auto flip = std::ranges::find(dear.contest->flips, "price of hgx-h100", &Flip::input);
  REQUIRE(flip != dear.contest->flips.end());
  CHECK(flip->factor == within(0.006, price.value / 6e5));

  const Ranking tied = with_hgx_at(price.value);
  CHECK(tied.options[0].cost.value == within(1e-6, tied.options[1].cost.value));
  CHECK(tied.contest->chance_to_stay_ahead == within(0.05, 0.5));
  CHECK(with_hgx_at(price.value * 0.99).options[0].name == "hgx-h100");
}

TEST_CASE("a grid is priced by its parts, and each rejection has its reason") {
  const Ranking ranking = ranking_of(replicas + R"(
prices = { l4 = 2, rtx-2080-ti = 1, h100-pcie = 1000, epyc-turin = 100, pex89144 = 10 }
[[candidate]]
name = "one"
fabric = "single-switch-144"
chassis_price = 5
[candidate.grid]
gpu = ["h100-pcie", "rtx-2080-ti", "l4"]
switch = ["pex89144", "pex8796"]
pcie.acs = [false, true]
)");
  REQUIRE(ranking.options.size() == 2);
  CHECK(ranking.options[0].name == "one (h100-pcie, pex89144, acs=false)");
  CHECK(ranking.options[0].ownership.price == 8215);
  // ACS does not touch replicas, so the two are one choice.
  CHECK_FALSE(ranking.contest.has_value());
  CHECK(ranking.rejected.size() == 10);
  const auto reason = [&](const std::string& name) {
    const auto found = std::ranges::find(ranking.rejected, name, &Rejection::fabric);
    return found != ranking.rejected.end() ? found->reason : "";
  };
  CHECK_CONTAINS(reason("one (h100-pcie, pex8796, acs=true)"), "lanes");
  CHECK_CONTAINS(reason("one (rtx-2080-ti, pex89144, acs=true)"), "out of memory");
  CHECK_CONTAINS(reason("one (l4, pex89144, acs=true)"), "too slow");
}

TEST_CASE("a candidate over a limit is rejected with the limit and the excess") {
  const auto reason = [](const std::string& limits) {
    const Ranking ranking = ranking_of(
        "model = 'llama-3.1-8b'\nworkload = { input = 200, output = 20 }\nconcurrency = 8\n"
        "layout = { tp = 8 }\nlimits = { " +
        limits + " }\n" + candidate("hgx-h100", 1e5) + "power = '6 kW'\n");
    return ranking.rejected.empty() ? "accepted" : ranking.rejected.front().reason;
  };
  CHECK(reason("budget = 100_000, power = '6 kW', ttft_p99 = '9 s'") == "accepted");
  CHECK_CONTAINS(reason("budget = 90_000"), "10,000 over the budget of 90,000");
  CHECK_CONTAINS(reason("budget = 1, power = '5 kW'"), "1,000 W over the power limit of 5,000 W");
  CHECK_CONTAINS(reason("ttft_p99 = '1 ms'"), "% over the ttft_p99 limit of 1 ms");
  CHECK_CONTAINS(reason("tpot_p99 = '0.1 ms'"), "% over the tpot_p99 limit of 0.1 ms");
}

TEST_CASE("a limit on the 99th percentile binds before the same limit on the mean") {
  const auto point_under = [](const std::string& limit) {
    return ranking_of(
               "model = 'llama-3.1-8b'\nworkload = { input = 2000, output = 50 }\n"
               "layout = { tp = 2 }\nlimits." +
               limit + " = '300 ms'\n" + candidate("hgx-h100", 1e5))
        .options.at(0)
        .offer.point;
  };
  const OperatingPoint tail = point_under("ttft_p99");
  CHECK(tail.waits[Latency::ttft_p99] <= milliseconds(300));
  CHECK(tail.runs.front().within_limits >= 0.98);
  CHECK(tail.clients < point_under("ttft").clients);
}

TEST_CASE("at the break-even utilisation, buying costs the same as renting") {
  const auto at = [](double utilisation) {
    return ranking_of(fmt::format("economics.utilisation = {}\n", utilisation) + replicas +
                      candidate("hgx-h100", 3e5) +
                      "[[candidate]]\nname = 'cloud'\nfabric = 'hgx-h100'\nrent_per_hour = 24\n");
  };
  const Ranking busy = at(0.9);
  CHECK(busy.options.front().name == "hgx-h100");
  const Option& rented = option_named(busy, "cloud");
  CHECK(rented.cost.value == within(1e-9, 24 / (rented.output_tok_s.value * 3600) * 1e6));
  const double even = busy.options.front().break_even_utilisation.value();
  const Ranking tied = at(even);
  CHECK(tied.options[0].cost.value == within(1e-6, tied.options[1].cost.value));
  CHECK(at(even * 0.9).options.front().name == "cloud");
}

TEST_CASE("each model of a fleet gets its own layout and servers") {
  const std::string small = "{ model = 'llama-3.1-8b', input = 200, output = 20, share = 1 }";
  const std::string large = "{ model = 'qwen3-235b-a22b', input = 200, output = 20, share = 1 }";
  const auto best = [](const std::string& workloads) {
    return ranking_of("concurrency = 256\nworkload = [" + workloads + "]\n" +
                      candidate("hgx-h100", 1e5))
        .options.at(0);
  };
  const Option fleet = best(small + ", " + large);
  REQUIRE(fleet.offer.runs.size() == 2);
  CHECK(fleet.servers == 2);
  CHECK(fleet.offer.runs[0].layout_name != fleet.offer.runs[1].layout_name);
  CHECK_CONTAINS(fleet.offer.runs[1].launch, "235B");
  const double each_alone = 1 / best(small).output_tok_s.value + 1 / best(large).output_tok_s.value;
  CHECK(fleet.output_tok_s.value == within(1e-9, 2 / each_alone));
}

TEST_CASE("a training job is ranked by cost, with its time, and held to a deadline") {
  const std::string job =
      "model = 'llama-3.1-8b'\ntraining = { strategy = ['ddp', 'fsdp'], batch_tokens = 65536, "
      "sequence = 4096, tokens = 1e9 }\n";
  const std::string both = candidate("hgx-h100", 9e5) + candidate("single-hop-320", 1e5);
  const Ranking ranking = ranking_of(job + both);
  REQUIRE(ranking.options.size() == 2);
  const Option& slow = ranking.options[0];
  const Option& fast = ranking.options[1];
  CHECK(fast.name == "hgx-h100");
  CHECK(fast.offer.runs.front().layout_name == "fsdp");
  CHECK(in_seconds(*fast.job_time) == within(1e-9, 1e9 / fast.output_tok_s.value));
  CHECK(*fast.job_cost == within(1e-9, 1e3 * fast.cost.value));
  const double days = in_seconds(*fast.job_time + *slow.job_time) / 2 / 86'400;
  const Ranking hurried = ranking_of(job + fmt::format("limits.days = {}\n", days) + both);
  CHECK(hurried.options.at(0).name == "hgx-h100");
  CHECK_CONTAINS(hurried.rejected.at(0).reason, "too slow: the job takes");
}

TEST_CASE("a bad plan names the place, the cause and the fix") {
  const std::string priced = traffic + candidate("dual-switch-144", 1);
  CHECK_CONTAINS(error_in(traffic), "'candidate' is missing");
  CHECK_CONTAINS(error_in(traffic + "[[candidate]]\nfabric = 'hgx-h100'"), "has no price");
  CHECK_CONTAINS(error_in(traffic + candidate("hgx-h100", -5)), "p.toml:8: price");
  CHECK_CONTAINS(error_in(priced + candidate("dual-switch-144", 2)), "another `name`");
  CHECK_CONTAINS(error_in(priced + "grid.gpu = ['l40z']"), "did you mean");
  CHECK_CONTAINS(error_in(priced + "grid.pcie.acs = ['maybe']"), "p.toml:9");
  CHECK_CONTAINS(error_in("economics.utilisation = 60\n" + priced), "from 0.001 to 1");
  CHECK_CONTAINS(error_in("concurrency = 'max'\n" + priced), "numbers of clients");
  CHECK_CONTAINS(error_in("serving.max_sequenses = 4\n" + priced), "'max_sequences'");
  CHECK_CONTAINS(error_in(priced + "rent_per_hour = 9"), "bought or rented");
  CHECK_CONTAINS(error_in("tune.dpc = true\n" + priced), "unknown key 'dpc'");
  CHECK_CONTAINS(error_in("training.strategy = 'ddp'\n" + priced), "this is for serving");

  std::string huge = priced;
  for (const char* key :
       {"collectives.channels", "cluster.nics", "cluster.oversubscription", "cost.price"}) {
    huge += fmt::format("grid.{} = [1, 2, 3, 4, 5, 6, 7, 8, 9]\n", key);
  }
  CHECK_CONTAINS(error_in(huge), "limit of 5000 candidates");
}

}  // namespace
}  // namespace fabricast::testing
