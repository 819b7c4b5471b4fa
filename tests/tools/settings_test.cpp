#include <random>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "scenarios/studies/study_file.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "tests/topologies/random_fabric.hpp"
#include "topologies/spec/write.hpp"

namespace fabricast {
namespace {

using testing::CliResult;
using testing::run_cli;
using testing::run_json;
using testing::TempFolder;

std::vector<std::string> pieces(std::string_view line) {
  const std::vector<std::string_view> all = words(line);
  return {all.begin(), all.end()};
}

/// The JSON less its warnings and the launch command, which repeats the settings.
std::string figures_of(const CliResult& result) {
  Value document = parse_json(result.out, "output");
  document.erase("warnings");
  document.erase("launch");
  return to_json(document);
}

TEST_CASE("every accepted setting changes the result, or is reported as having no effect") {
  const std::vector<std::string> settings = pieces(
      "pcie.p2p=false pcie.acs=true pcie.generation=3 gpu.memory_bandwidth=900GB/s gpu.power=250W "
      "gpu.fp8_tflops=99 cpu.numa_nodes=2 switch.uplink.lanes=4 nvlink.kind=none cluster.nics=1 "
      "cluster.latency=9us cluster.gpudirect=false collectives.protocol=simple "
      "collectives.nvls=false "
      "collectives.channels=3 collectives.p2p_level=sys collectives.launch=graph cost.price=5 "
      "serving.seed=7 serving.max_sequences=2 serving.cuda_graphs=false "
      "serving.memory_fraction=0.8");
  const TempFolder folder;
  const std::string model =
      folder.write("tiny.json", R"({"model_type": "llama", "num_hidden_layers": 2,
      "hidden_size": 512, "num_attention_heads": 8, "intermediate_size": 1024, "vocab_size": 1000})");
  const std::string schedule = folder.write("copies.csv", "src,dst,bytes\n0,1,1000000\n");
  testing::RandomFabrics fabrics(11);
  std::mt19937 random(11);
  int idle = 0;
  int effective = 0;
  for (int round = 0; round < 120; ++round) {
    const std::vector<std::string> commands{
        fmt::format("predict --model {} --input {} --output 4 --concurrency {}", model,
                    1 + random() % 999, 1 + random() % 8),
        fmt::format("collective --op all_gather --sizes {}K", 1 + random() % 9999),
        fmt::format("train --model {} --strategy ddp --batch-tokens 4096 --sequence 256", model),
        "replay " + schedule};
    const std::string fabric = folder.write("f.toml", write_fabric_spec(fabrics.next(4)));
    const std::string line =
        fmt::format("{} --format json --fabric {}", commands[round % 4], fabric);
    const std::string& setting = settings[random() % settings.size()];
    const CliResult before = run_cli(pieces(line));
    const CliResult after = run_cli(pieces(fmt::format("{} --set {}", line, setting)));
    if (before.status == 0 && after.status == 0) {
      const bool same = figures_of(before) == figures_of(after);
      const bool reported = after.out.find(setting + " has no effect") != std::string::npos;
      CHECK_MESSAGE(same == reported, line, " --set ", setting);
      ++(same ? idle : effective);
    }
  }
  CHECK(idle > 10);
  CHECK(effective > 10);
}

const std::string plan_head =
    "model = 'llama-3.1-8b'\nweights = 'fp16'\nworkload = {input = 64, output = 8}\nconcurrency = "
    "1\nlayout = {tp = 1}\n";

TEST_CASE("a setting that loses to a grid, and a flag beside --format toml, are named") {
  const TempFolder folder;
  const std::string plan =
      folder.write("p.toml", plan_head +
                                 "candidate = [{fabric = 'single-hop-320', price = 9, grid = {gpu "
                                 "= 'l40s'}}, {fabric = 'dual-switch-144', price = 9}]");
  CHECK_CONTAINS(run_cli({"plan", plan, "--set", "gpu=l4"}).err, "wins over the setting gpu=l4");
  CHECK_CONTAINS(run_cli({"plan", plan, "--format", "toml", "--report", folder.path("r.html")}).err,
                 "--report has no effect");
  CHECK_CONTAINS(run_cli({"show", "hgx-h100", "--set", "serving.seed=2"}).err,
                 "show does not use [serving]");
}

TEST_CASE("price and power follow a change in the number of servers") {
  const TempFolder folder;
  folder.write("two.toml",
               "extends = 'hgx-h100'\ncluster.nodes = 2\ncost = {price = 200, power = '20 kW'}");
  folder.write("six.toml", "extends = 'two.toml'\ncluster.nodes = 6\ncost.price = 500");
  const auto cost = [&](const std::string& candidate, const std::string& flags = "") {
    const std::string plan = folder.write("p.toml", plan_head + "[[candidate]]\n" + candidate);
    const Value winner = run_json(pieces("plan " + plan + flags)).at("results").items().front();
    return std::vector{winner.at("price").as_number(), winner.at("power_w").as_number()};
  };
  CHECK(cost("fabric = 'two.toml'") == std::vector{200.0, 20e3});
  CHECK(cost("fabric = 'two.toml'", " --set cluster.nodes=4") == std::vector{400.0, 40e3});
  CHECK(cost("fabric = 'six.toml'") == std::vector{500.0, 60e3});
  CHECK(cost("fabric = 'two.toml'\nset = ['cost.price=350', 'cluster.nodes=4']") ==
        std::vector{350.0, 40e3});
  CHECK(cost("fabric = 'two.toml'\nprice = 300\ngrid.cluster.nodes = 4") ==
        std::vector{600.0, 40e3});
}

TEST_CASE("a plan's answer names the fabric, the currency and a GPU's assumed figures") {
  const TempFolder folder;
  folder.write("quote7.toml",
               "extends = 'hgx-h100'\nname = 'Our rack'\ngpu.memory_bandwidth = '9 TB/s'");
  const std::string plan =
      folder.write("p.toml", plan_head +
                                 "candidate = [{fabric = 'quote7.toml', price = 9e4}, {fabric = "
                                 "'hgx-h100', price = 9e4}]");
  const CliResult result = run_cli({"plan", plan});
  CHECK_CONTAINS(result.out, "Buy Our rack (quote7): ");
  CHECK_CONTAINS(result.out, "90,000 USD.");
  CHECK_CONTAINS(result.err, "assumed figures of the GPU h100-sxm (memory_bandwidth)");
  CHECK(run_json({"plan", plan}).at("results").items().front().at("fabric").as_text() == "quote7");
}

}  // namespace
}  // namespace fabricast
