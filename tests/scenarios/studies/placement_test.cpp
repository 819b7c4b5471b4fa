#include <algorithm>

#include "base/toml.hpp"
#include "scenarios/studies/plan/search.hpp"
#include "scenarios/workloads/training/training.hpp"
#include "tests/sim/dice.hpp"
#include "tests/support/checks.hpp"
#include "tests/topologies/random_fabric.hpp"
#include "topologies/spec/load.hpp"

namespace fabricast {
namespace {

using testing::within;

const std::vector<std::string> interleaved{"switch.sw0.gpus=0,2,4,6", "switch.sw1.gpus=1,3,5,7"};

/// The same machine with its GPUs in another order and other names for its switches.
FabricSpec relabelled(FabricSpec spec, testing::Dice& dice) {
  GpuList number = first_gpus(spec.gpu_count);
  for (int last = spec.gpu_count - 1; last > 0; --last) {
    std::swap(number[last], number[dice.below(last + 1)]);
  }
  const auto renumber = [&](GpuList& gpus) {
    std::ranges::transform(gpus, gpus.begin(), [&](int gpu) { return number[gpu]; });
    std::ranges::sort(gpus);
  };
  const auto rename = [](std::string& name) {
    name = name.starts_with("sw") ? fmt::format("plx{}", 9 - std::stoi(name.substr(2))) : name;
  };
  for (CpuSpec& cpu : spec.cpus) {
    renumber(cpu.gpus);
  }
  for (SwitchSpec& chip : spec.switches) {
    renumber(chip.gpus);
    rename(chip.name);
    rename(chip.parent);
  }
  for (CrossLinkSpec& link : spec.links) {
    rename(link.a);
    rename(link.b);
  }
  for (NvlinkEdge& edge : spec.nvlink.edges) {
    edge = {std::min(number[edge.a], number[edge.b]), std::max(number[edge.a], number[edge.b]),
            edge.links};
  }
  return spec;
}

/// The best tokens/s of each layout that a plan tries.
std::vector<double> planned(const FabricSpec& spec) {
  const std::string text =
      "model = 'llama-3.1-8b'\nweights = 'int4'\nconcurrency = [8]\nworkload = [{ input = 300, "
      "output = 10 }]\n"
      "candidate = [{ fabric = 'hgx-h100', price = 1 }]";
  Plan plan = read_plan({"p.toml", text, parse_toml(text, "p.toml")});
  plan.candidates.front().fabric = spec;
  std::vector<double> rates;
  for (const Offer& offer : search(plan, {.threads = 1}).offers) {
    for (const LayoutCurves& curves : offer.curves) {
      rates.push_back(curves.workloads.front().back().output_tok_s);
    }
  }
  std::ranges::sort(rates);
  return rates;
}

TEST_CASE("renumbering GPUs or renaming switches changes no result of a plan") {
  testing::RandomFabrics fabrics(11);
  testing::Dice dice(11);
  for (int trial = 0; trial < 25; ++trial) {
    CAPTURE(trial);
    FabricSpec spec = fabrics.next(8);
    spec.cluster = {};
    const std::vector<double> before = planned(spec);
    const std::vector<double> after = planned(relabelled(spec, dice));
    REQUIRE(after.size() == before.size());
    for (std::size_t layout = 0; layout < before.size(); ++layout) {
      CHECK(after[layout] == within(1e-3, before[layout]));
    }
  }
}

TEST_CASE("serving and training place their groups by the wiring, and say where") {
  const Fabric plain(load_fabric_spec({"dual-switch-144"}));
  const Fabric mixed(load_fabric_spec({"dual-switch-144", interleaved}));
  const Deployment llama{.model = load_model("llama-3.1-8b"), .layout = {.tp = 4, .replicas = 2}};
  const Prediction served = Predictor(mixed).predict(llama, {1000, 50, 16});
  CHECK(served.layout.gpus == GpuList{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK(served.output_tok_s ==
        within(1e-6, Predictor(plain).predict(llama, {1000, 50, 16}).output_tok_s));

  const TrainingJob job{.tp = 4, .batch_tokens = 32768, .sequence = 4096};
  const TrainingStep trained = train_step(CollectiveCache(mixed), llama.model, job);
  CHECK(trained.gpus == served.layout.gpus);
  CHECK(trained.tok_s == within(1e-3, train_step(CollectiveCache(plain), llama.model, job).tok_s));
}

TEST_CASE("replicas that share nothing add up, however unequal they are") {
  testing::Dice dice(5);
  for (int trial = 0; trial < 12; ++trial) {
    CAPTURE(trial);
    // Each pair has a switch to itself, with ports of its own speed.
    FabricSpec spec = load_fabric_spec({"dual-switch-144"});
    const SwitchSpec chip = spec.switches.front();
    spec.switches.clear();
    for (int pair = 0; pair < 4; ++pair) {
      SwitchSpec& own = spec.switches.emplace_back(chip);
      own.name = fmt::format("sw{}", pair);
      own.gpus = {2 * pair, 2 * pair + 1};
      own.port = {.generation = 3 + dice.below(3), .lanes = 4 << dice.below(3)};
    }
    const Predictor predictor{Fabric(spec)};
    const int stages = 1 + dice.below(2);
    const int clients = 1 + dice.below(12);
    const Workload each{200 + dice.below(3000), 5 + dice.below(50), clients};
    const auto rate = [&](const GpuList& gpus) {
      const int replicas = static_cast<int>(gpus.size()) / 2;
      const Deployment deployment{
          .model = load_model("llama-3.1-8b"),
          .layout = {.tp = 2 / stages, .pp = stages, .replicas = replicas, .gpus = gpus}};
      return predictor
          .predict(deployment, {each.input_tokens, each.output_tokens, clients * replicas})
          .output_tok_s;
    };
    CHECK(rate(first_gpus(8)) ==
          within(0.01, rate({0, 1}) + rate({2, 3}) + rate({4, 5}) + rate({6, 7})));
  }
}

TEST_CASE("a slow group slows its own stage of a pipeline, whichever that is") {
  const Predictor predictor(Fabric(load_fabric_spec(
      {"dual-switch-144", {R"(link=[{between=["gpu7","sw1"],lanes=4,generation=3}])"}})));
  const auto ttft = [&](const GpuList& gpus) {
    return in_ms(predictor
                     .predict({.model = load_model("llama-3.1-8b"),
                               .layout = {.tp = 2, .pp = 2, .gpus = gpus}},
                              {4000, 2, 1})
                     .ttft);
  };
  CHECK(ttft({4, 5, 6, 7}) > 1.5 * ttft({0, 1, 2, 3}));
  CHECK(ttft({4, 5, 6, 7}) == within(0.1, ttft({6, 7, 4, 5})));
}

}  // namespace
}  // namespace fabricast
