#include "scenarios/studies/plan/design.hpp"

#include <set>

#include "tests/scenarios/studies/plans.hpp"

namespace fabricast::testing {
namespace {

const std::string traffic = R"(
model = "qwen3-32b"
workload = { input = 1000, output = 50 }
concurrency = 16
prices = { rtx-pro-6000-server = 11_000, epyc-turin = 5000, pex89144 = 2500, scorpio-x-320 = 12_000 }
)";

std::string design(const std::string& keys) {
  return "[design]\ngpu = 'rtx-pro-6000-server'\ncpu = 'epyc-turin'\nchassis_price = 22_000\n" +
         keys + "\n";
}

std::set<std::string> ids_of(const std::string& keys) {
  Warnings warnings;
  std::set<std::string> ids;
  for (const DesignedServer& server : wirings_of(parse_toml(keys, "p.toml"), warnings)) {
    CHECK(ids.insert(server.id).second);
  }
  return ids;
}

TEST_CASE("a design finds the usual servers, and its winner is no dearer than they") {
  const Ranking ranking = ranking_of(
      traffic + "layout.tp = 8\n" + design("gpus = 8\nswitch = ['pex89144', 'scorpio-x-320']") + R"(
[[candidate]]
fabric = ["dual-switch-144", "single-switch-144", "single-hop-320", "direct-attach-2s"]
chassis_price = 22_000
)");
  CHECK(ranking.options.size() >= 14);
  CHECK(ranking.rejected.empty());
  const Option& winner = ranking.options.front();
  for (const auto& [preset, found] : {std::pair("dual-switch-144", "2cpu-2xpex89144"),
                                      {"single-switch-144", "2cpu-1xpex89144"},
                                      {"single-hop-320", "2cpu-1xscorpio-x-320"},
                                      {"direct-attach-2s", "2cpu-direct"}}) {
    const Option& known = option_named(ranking, preset);
    CHECK(option_named(ranking, found).cost.value == within(1e-9, known.cost.value));
    CHECK(winner.cost.value <= known.cost.value);
  }
  for (const Option& option : ranking.options) {
    const bool beaten = std::ranges::any_of(ranking.options, [&](const Option& other) {
      return other.ownership.price < option.ownership.price &&
             other.output_tok_s.value >= option.output_tok_s.value;
    });
    CHECK_FALSE((option.on_front && beaten));
  }
}

TEST_CASE("the winner with idle parts added is not the runner-up") {
  const Ranking ranking = ranking_of(traffic + "layout = { tp = 1, replicas = 2 }\n" +
                                     design("gpus = 2") + candidate("hgx-h100", 1e6));
  CHECK(ranking.options.at(1).name == "2cpu-direct");
  CHECK(ranking.contest.value().runner_up == 2);
}

TEST_CASE("wirings keep within lanes, and each comes once") {
  const std::string parts = "gpu = 'l40s'\ncpu = 'epyc-turin'\nswitch = 'pex89144'\n";
  // Eight GPUs leave one port of the switch's nine, and all eight of one socket's are taken.
  CHECK(ids_of(parts + "gpus = 8\nswitches = [0, 1]\nspare_lanes = 16") ==
        std::set<std::string>{"1cpu-1xpex89144", "2cpu-1xpex89144", "2cpu-direct"});
  CHECK(ids_of(parts + "gpus = [4, 4]\nsockets = 2\nswitches = 2\nuplinks = 1") ==
        std::set<std::string>{"2cpu-2xpex89144", "2cpu-2xpex89144-linked", "2cpu-2xpex89144-2+0",
                              "2cpu-2xpex89144-2+0-linked", "2cpu-2xpex89144-tree"});
  CHECK(ids_of(parts + "gpus = 8\nsockets = 1\nswitches = 1\nnics = [0, 1]").size() == 1);
  CHECK(ids_of("gpu = 'h200-nvl'\ncpu = 'epyc-turin'\ngpus = 4\nsockets = 1") ==
        std::set<std::string>{"1cpu-direct", "1cpu-direct-pairs", "1cpu-direct-quads"});
}

TEST_CASE("the search agrees with trying every wiring, layout, setting and concurrency") {
  const Plan plan = plan_of(R"(
model = "qwen3-32b"
workload = { input = 600, output = 30 }
limits = { tpot = "30 ms", ttft = "500 ms" }
tune = { p2p_level = true, max_batch_tokens = [512] }
prices = { rtx-pro-6000-server = 11_000, epyc-turin = 5000, pex89144 = 2500 }
)" + design("gpus = 2\nswitch = 'pex89144'\nuplinks = 1"));
  const Ranking ranking = rank(plan, search(plan));
  REQUIRE(plan.candidates.size() == 4);
  for (const Candidate& server : plan.candidates) {
    double best = 0;
    for (const P2pLevel level : {P2pLevel::standard, P2pLevel::sys}) {
      FabricSpec spec = server.fabric;
      spec.collectives.p2p_level = level;
      const Predictor predictor{Fabric(spec)};
      for (const Layout& layout : {Layout{.tp = 2}, {.tp = 1, .pp = 2}, {.tp = 1, .replicas = 2}}) {
        for (const Value& serving : {Value::table(), Value::table({{"max_batch_tokens", 512}})}) {
          Deployment deployment = plan.models.front().deployment;
          deployment.layout = layout;
          deployment.serving = serving;
          for (int clients = 1; clients <= 24; ++clients) {
            const Prediction run = predictor.predict(deployment, {600, 30, clients});
            const bool meets = run.tpot <= milliseconds(30) && run.ttft <= milliseconds(500);
            best = meets ? std::max(best, run.output_tok_s) : best;
          }
        }
      }
    }
    CHECK(option_named(ranking, server.fabric.id).output_tok_s.value == within(0.006, best));
  }
}

TEST_CASE("a candidate is given both stock and tuned, and what the user set is left alone") {
  const auto offer_with = [](const std::string& keys) {
    return ranking_of(traffic + "layout.tp = 8\n" + keys + candidate("dual-switch-144", 1e5))
        .options.at(0)
        .offer;
  };
  const Offer stock = offer_with("");
  const Offer tuned = offer_with("tune.p2p_level = true\n");
  CHECK(tuned.stock->tok_s == stock.point.output_tok_s);
  CHECK(tuned.point.output_tok_s > 1.1 * stock.point.output_tok_s);
  CHECK_CONTAINS(tuned.runs.front().launch, "NCCL_P2P_LEVEL=SYS ");
  CHECK(offer_with("tune.max_batch_tokens = true\nserving.max_batch_tokens = 64\n")
            .point.tuned.empty());
}

TEST_CASE("tuning tries DCP, speculation and separate prefill where the engine allows them") {
  const auto settings_for = [](const std::string& model) {
    const Plan plan = plan_of("model = '" + model + "'\nworkload = { input = 9, output = 9 }\n" +
                              "tune = { dcp = true, draft_tokens = [2], prefill = true }\n" +
                              candidate("hgx-h200", 1));
    std::set<std::string> settings;
    for (const Variant& variant :
         variants_to_try(plan.models.front(), plan.tuning, Fabric(plan.candidates[0].fabric))) {
      settings.insert(variant.tuned.begin(), variant.tuned.end());
    }
    return settings;
  };
  const std::set<std::string> latent = settings_for("deepseek-v3");
  CHECK(latent.contains("serving.dcp=8"));
  CHECK(latent.contains("serving.draft_tokens=2"));
  // Its eight KV heads leave no cache for DCP to split.
  const std::set<std::string> dense = settings_for("llama-3.1-8b");
  CHECK_FALSE(dense.contains("serving.dcp=2"));
  CHECK(dense.contains("serving.prefill_replicas=6"));
}

TEST_CASE("a bad design names the cause") {
  CHECK_CONTAINS(error_in(traffic + design("gpus = 32")), "no wiring of these parts");
  CHECK_CONTAINS(error_in(traffic + design("gpus = 8\nswitch = 'pex8914'")), "did you mean");
  CHECK_CONTAINS(error_in(traffic + design("gpus = 4\nswitch = 'pex88096'")), "'pex88096'");
  CHECK_CONTAINS(error_in(traffic + design("")), "'gpus' is missing");
}

}  // namespace
}  // namespace fabricast::testing
