#include <algorithm>
#include <cmath>

#include "base/toml.hpp"
#include "scenarios/studies/compare/comparison.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

const std::string grid = R"(
fabrics = ["dual-switch-144", "hgx-h100"]
models = "llama-3.1-8b"
workloads = ["64/8", "512/4"]
concurrency = [1, 4]
layout = { tp = 2 }
)";
const std::string gain_claim = grid + R"(
[[claim]]
name = "c"
fabrics = "hgx-h100"
gain_over = { fabrics = "dual-switch-144" }
)";

Scenario scenario_of(const std::string& text, const std::string& path = "s.toml") {
  return read_scenario({path, text, parse_toml(text, path)});
}

CheckVerdict verdict_on(const std::string& text) {
  return compare(scenario_of(text)).claims.front().deciding();
}

std::string error_in(const std::string& text) {
  return error_of([&] { return compare(scenario_of(text)); });
}

TEST_CASE("a claim holds or fails only if its whole interval does") {
  const Check at_least{.test = Test::at_least, .claimed = 0.3};
  CHECK(passes(at_least, {0.3, 0.5}) == true);
  CHECK(passes(at_least, {0.1, 0.29}) == false);
  CHECK_FALSE(passes(at_least, {0.2, 0.4}).has_value());
  CHECK(passes({.test = Test::above}, {0, 0}) == false);
  CHECK(passes({.test = Test::below, .claimed = 2}, {1, 1.9}) == true);
  CHECK(passes({.test = Test::at_most, .claimed = 2}, {2.1, 3}) == false);

  const Check about{.test = Test::about, .claimed = 100, .within = 0.15};
  CHECK(passes(about, {86, 114}) == true);
  CHECK(passes(about, {116, 200}) == false);
  CHECK(passes(about, {10, 84}) == false);
  CHECK_FALSE(passes(about, {110, 120}).has_value());
  CHECK_FALSE(passes(about, {50, 200}).has_value());
}

TEST_CASE("shared errors cancel in a gain and stay in a mean") {
  const Sample a{150, {{"gpu", 0.2}}};
  const Sample b{100, {{"gpu", 0.2}}};
  const Figure gain = gain_of(a, b).figure();
  CHECK(gain.value == within(1e-12, 0.5));
  CHECK(gain.interval.low == within(1e-12, 0.5));
  CHECK(mean_of({a, b}).size == within(1e-12, std::sqrt(15000.0)));
  CHECK(mean_of({a, b}).terms.at("gpu") == within(1e-12, 0.2));
  CHECK(difference_of(gain_of(a, b), gain_of(b, b)).figure().value == within(1e-12, 0.5));

  // The larger sample is so uncertain that it may be the least.
  const Sample wide{110, {{"switch", 1}}};
  CHECK(least_of({b, wide}).value == 100);
  CHECK(least_of({b, wide}).interval.low == wide.figure().interval.low);
  CHECK(greatest_of({b, wide}).interval.low == b.figure().interval.low);
}

TEST_CASE("cells are what predict gives, and claims aggregate their gains") {
  const Scenario scenario = scenario_of(gain_claim + R"(
[[claim.check]]
name = "least"
at_least = -0.99
[[claim.check]]
name = "greatest"
take = "max"
at_least = 1000
[what_if]
fabrics = "hgx-h100"
gain_over = { fabrics = "dual-switch-144" }
case = [{ name = "same" }, { name = "none", gain_over = { fabrics = "hgx-h100" } }]
)");
  CHECK(scenario.fabrics.size() == 2);
  const Comparison comparison = compare(scenario);
  REQUIRE(comparison.cells.size() == 8);

  const Deployment deployment{load_model("llama-3.1-8b"), {.tp = 2}};
  const auto tok_s = [&](const std::string& fabric) {
    const Predictor predictor(Fabric(load_fabric_spec({fabric})));
    return predictor.predict(deployment, {512, 4, 4}).output_tok_s;
  };
  CHECK(comparison.cells.at({0, 0, 1, 1}).gain->value == 0);
  CHECK(comparison.cells.at({1, 0, 1, 1}).gain->value ==
        within(1e-9, tok_s("hgx-h100") / tok_s("dual-switch-144") - 1));

  const GainSummary& gains = *comparison.gains.front();
  const ClaimVerdict& claim = comparison.claims.front();
  CHECK(gains.least < gains.greatest);
  CHECK(claim.checks[0].simulated->value == gains.least);
  CHECK(claim.checks[0].holds == true);
  CHECK(claim.checks[1].simulated->value == gains.greatest);
  CHECK(claim.deciding().check.name == "greatest");
  CHECK(claim.deciding().holds == false);
  CHECK_FALSE(claim.holds_without_errors());
  CHECK_CONTAINS(claim.deciding().reason, "0 of 4 cells");
  CHECK(comparison.what_ifs[0].gain->mean.value == gains.mean.value);
  CHECK(comparison.what_ifs[1].share_left == 0);
}

TEST_CASE("minus subtracts a second measure") {
  const auto gain_on = [](const std::string& keys) {
    return verdict_on(gain_claim + "above = 0\ntake = 'mean'\n" + keys).simulated->value;
  };
  CHECK(gain_on("workloads = '64/8'\nminus = { workloads = '512/4' }") ==
        within(1e-9, gain_on("workloads = '64/8'") - gain_on("workloads = '512/4'")));
}

TEST_CASE("bandwidth metrics come from the links") {
  const testing::TempFolder folder;
  folder.write("star.toml", R"(
switch = [{ name = "sw", gpus = "0-3", port = { bandwidth = "10 GB/s", latency = "1 us" } }])");
  const auto measured = [&](const std::string& metric) {
    const std::string text =
        grid + "[[claim]]\nname = 'c'\nfabrics = 'star.toml'\nabove = 0\nmetric = '" + metric + "'";
    return compare(scenario_of(text, folder.path("s.toml"))).claims[0].deciding().simulated->value;
  };
  CHECK(measured("peer_duplex_gb_s") == within(1e-6, 20));
  CHECK(measured("all_to_all_duplex_gb_s") == within(1e-6, 20));
  CHECK(measured("all_to_all_total_tb_s") == within(1e-6, 0.08));
}

TEST_CASE("a cell that does not fit sinks neither the others nor the claims") {
  const std::string text = R"(
fabrics = ["small", "dual-switch-144"]
models = "qwen3-32b"
workloads = "64/8"
concurrency = 1
layout = { tp = 1 }
fabric.small = { extends = "dual-switch-144", gpu = "l4" }
[[claim]]
name = "gain"
fabrics = "dual-switch-144"
gain_over = { fabrics = "small" }
above = 0
[[claim]]
name = "fits"
metric = "fits"
at_least = 1
)";
  const Comparison comparison = compare(scenario_of(text));
  CHECK_CONTAINS(comparison.cells.at({0}).outcome.refusal, "does not fit");
  CHECK(comparison.cells.at({1}).outcome.prediction.has_value());
  CHECK_FALSE(comparison.cells.at({1}).gain.has_value());
  CHECK_FALSE(comparison.claims[0].deciding().holds.has_value());
  CHECK_CONTAINS(comparison.claims[0].deciding().reason, "does not fit");
  CHECK(comparison.claims[1].deciding().holds == false);

  CHECK_THROWS_AS(compare(scenario_of("set = 'gpu=l4'\n" + text)), DoesNotFit);
}

TEST_CASE("the layout search covers the ways to fill a server, and finds the fastest") {
  const Predictor predictor(Fabric(load_fabric_spec({"hgx-h100"})));
  ServedModel model{.deployment = {load_model("qwen3-30b-a3b")}, .search_layouts = true};
  CHECK(deployments_to_try(model, predictor.fabric()).size() == 22);
  model.deployment.model = load_model("llama-3.1-8b");
  const Workload workload{64, 8, 8};
  const double fastest = fastest_run(predictor, model, workload).prediction->output_tok_s;
  const std::vector<Deployment> deployments = deployments_to_try(model, predictor.fabric());
  CHECK(deployments.size() == 10);
  for (const Deployment& deployment : deployments) {
    CHECK(*deployment.layout.tp * deployment.layout.pp * deployment.layout.replicas == 8);
    CHECK(predictor.predict(deployment, workload).output_tok_s <= fastest);
  }
}

TEST_CASE("short runs drop no layout that would have been the fastest") {
  const Predictor predictor{Fabric(load_fabric_spec({.fabric = "dual-switch-144"}))};
  for (const char* name : {"llama-3.1-70b", "qwen3-30b-a3b"}) {
    const ServedModel model{name, {load_model(name)}, true};
    // The last overflows the cache of some layouts.
    for (const Workload& workload : {Workload{4000, 2, 3}, {100, 100, 20}, {30'000, 200, 48}}) {
      double fastest = 0;
      for (const Deployment& deployment : deployments_to_try(model, predictor.fabric())) {
        error_of<DoesNotFit>([&] {
          return fastest = std::max(fastest, predictor.predict(deployment, workload).output_tok_s);
        });
      }
      CHECK(fastest_run(predictor, model, workload).throughput()->size == fastest);
    }
  }
}

TEST_CASE("a decision gives each side the same effort, and flips at its break-even price") {
  const auto decision_at = [](double price) {
    return *compare(scenario_of("fabrics = ['dual-switch-144', 'single-hop-320']\n"
                                "models = 'qwen3-32b'\nworkloads = '2000/50'\nconcurrency = 16\n"
                                "layout.tp = 8\nprices.dual-switch-144 = 1e5\n"
                                "prices.single-hop-320 = " +
                                std::to_string(price)))
                .decision;
  };
  const PurchaseDecision decision = decision_at(1e5);
  REQUIRE(decision.standings.size() == 3);
  const Standing& stock = decision.standings[0];
  CHECK(stock.gain.value > decision.standings[1].gain.value + 0.05);
  CHECK(stock.gain.value > decision.standings[2].gain.value + 0.05);
  CHECK(stock.chance > 0.9);
  CHECK(std::ranges::count(decision.unstated, "Xeon hosts", &UnstatedGain::name) == 1);
  const NextMeasurement& next = decision.measure_next.at(0);
  CHECK(next.interval == "as given");
  CHECK_CONTAINS(next.command, "-t 8");
  CHECK(decision.measure_next.back().interval == "best layout");

  const double even = decision.standings.back().break_even_price.value().value;
  CHECK(decision_at(even * 0.99).standings.back().contender_leads());
  const Standing dearer = decision_at(even * 1.001).standings.back();
  CHECK_FALSE(dearer.contender_leads());
  CHECK(dearer.chance < 0.6);
}

TEST_CASE("a bad scenario names the place, the cause and the fix") {
  CHECK_CONTAINS(error_in("format = 2\n" + grid),
                 "s.toml:1: format: this fabricast reads format 1");
  CHECK_CONTAINS(error_in(grid + "wieghts = 'fp8'"), "did you mean 'weights'");
  CHECK_CONTAINS(error_in(grid + "set = 'pcie.p2pp=false'"), "s.toml:2");
  CHECK_CONTAINS(error_in(gain_claim), "exactly one of at_least");
  CHECK_CONTAINS(error_in(gain_claim + "about = 1"), "'within' is missing");
  CHECK_CONTAINS(error_in(gain_claim + "above = 0\nworkloads = '64'"), "as in \"128/1024\"");
  CHECK_CONTAINS(error_in(gain_claim + "above = 0\nlayout = { tp = 3 }"), "does not divide");
  CHECK_CONTAINS(error_in(gain_claim + "above = 0\nmetric = 'cost_per_million_tokens'"),
                 "has no price");
  CHECK_CONTAINS(
      error_in(grid + "[[claim]]\nname = 'c'\nabove = 0\nratio_to.concurrency = '1,2,3'"),
      "2 concurrencies cannot be paired with 3");
  CHECK_CONTAINS(error_of([] { return open_scenario("asterra"); }), "did you mean 'astera'");

  const std::vector<std::size_t> many(400);
  CHECK_CONTAINS(error_of([&] { return Selection{many, many, many, many}.cells(); }), "limit");
}

}  // namespace
}  // namespace fabricast
