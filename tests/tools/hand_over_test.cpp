#include <fmt/core.h>

#include "base/files.hpp"
#include "scenarios/studies/study_file.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast::testing {
namespace {

const std::string design = R"(
model = "llama-3.1-70b"
workload = { input = 1000, output = 50 }
limits.tpot = "40 ms"
tune = { p2p_level = true, max_batch_tokens = [1024] }
prices = { rtx-pro-6000-server = 11_000, epyc-turin = 5000, pex89144 = 2500, pcie-link = 100 }
[design]
gpus = 4
gpu = "rtx-pro-6000-server"
cpu = "epyc-turin"
switch = "pex89144"
switches = [0, 1]
uplinks = 1
chassis_price = 20_000
)";

const Value& first_result(const Value& output) { return output.at("results").items().at(0); }

std::string count_of(const Value& result, const char* key) {
  return fmt::format("{:.0f}", result.at(key).as_number());
}

TEST_CASE("each result's fabric file gives predict the same figure and launch command") {
  const TempFolder folder;
  const Value output = run_json({"plan", folder.write("p.toml", design)});
  REQUIRE(output.at("results").items().size() == 4);
  for (const Value& result : output.at("results").items()) {
    const Value again =
        run_json({"predict", "--fabric", folder.write("f.toml", result.at("fabric_file").as_text()),
                  "--model", "llama-3.1-70b", "--input", "1000", "--output", "50", "--tp",
                  count_of(result, "tp"), "--pp", count_of(result, "pp"), "--replicas",
                  count_of(result, "replicas"), "--concurrency", count_of(result, "concurrency")});
    CHECK(first_result(again).at("output_tok_s").as_number() ==
          within(1e-9, result.at("output_tok_s").as_number()));
    CHECK_CONTAINS(result.at("launch").as_text(), again.at("launch").as_text());
    double price = 0;
    for (const Value& part : result.at("parts").items()) {
      price += part.at("count").as_number() * part.at("price").as_number();
    }
    CHECK(price == result.at("price").as_number());
  }
}

TEST_CASE("--save writes the picked result's files, and never onto the plan") {
  const TempFolder folder;
  const std::string plan = folder.write("p.toml", design);
  const CliResult saved =
      run_cli({"plan", plan, "--save", folder.path("order"), "--pick", "2cpu-1xpex89144"});
  REQUIRE_MESSAGE(saved.status == 0, saved.err);
  CHECK_CONTAINS(read_text_file(folder.path("order/parts.csv")), "epyc-turin,EPYC Turin,2,5000");
  CHECK_CONTAINS(read_text_file(folder.path("order/fabric.toml")), "pex89144");
  CHECK(saved.out.ends_with(read_text_file(folder.path("order/launch.sh"))));
  CHECK_CONTAINS(run_cli({"plan", plan, "--pick", "2cpu-1xpex8914"}).err, "did you mean");
  const std::string poor = folder.write("poor.toml", "limits.budget = 9000\n" + design);
  CHECK_CONTAINS(run_cli({"plan", poor, "--save", folder.path("order")}).err, "nothing was saved");

  const std::string in_the_way = folder.write("fabric.toml", design);
  CHECK(run_cli({"plan", in_the_way, "--save", folder.path()}).status == 2);
  CHECK(read_text_file(in_the_way) == design);
}

TEST_CASE("compare and plan replay a request log as predict does") {
  const TempFolder folder;
  const std::string log =
      folder.write("log.csv", read_text_file(source_path("examples/requests.csv")));
  const std::vector<std::string> flags{"--fabric", "hgx-h100", "--model",    "llama-3.1-8b",
                                       "--tp",     "2",        "--requests", log};
  const Value logged = run_json(concatenated({{"predict"}, flags}));
  const Value compared = run_json(concatenated({{"compare"}, flags, {"--fabric", "hgx-a100"}}));
  for (const char* key : {"requests", "prefix_hit_rate", "ttft_p99_ms", "output_tok_s"}) {
    CHECK(first_result(compared).at(key).as_number() == first_result(logged).at(key).as_number());
  }
  // Arrivals would cap both alike.
  const Value& stock = compared.at("leaders").at("efforts").items().at(0);
  CHECK(stock.at("gain").as_number() < -0.2);

  const Value closed = run_json(concatenated({{"predict", "--concurrency", "8"}, flags}));
  const Value planned = run_json({"plan", folder.write("p.toml", R"(
model = "llama-3.1-8b"
workload.requests = "log.csv"
layout.tp = 2
concurrency = 8
candidate = { fabric = "hgx-h100", price = 1e5 }
)")});
  CHECK(first_result(planned).at("output_tok_s").as_number() ==
        within(1e-9, first_result(closed).at("output_tok_s").as_number()));
  CHECK(first_result(planned).at("workloads").items()[0].at("prefix_hit_rate").as_number() > 0.1);
}

TEST_CASE("compare gives a training job's time and cost on each fabric") {
  const std::vector<std::string> job{"--fabric",   "hgx-h100", "--model",        "llama-3.1-8b",
                                     "--strategy", "fsdp",     "--batch-tokens", "65536",
                                     "--sequence", "4096"};
  const double tok_s = run_json(concatenated({{"train"}, job})).at("tok_s").as_number();
  const Value output = run_json(concatenated(
      {{"compare"},
       job,
       {"--fabric", "single-hop-320", "--tokens", "1e9", "--price", "9e5", "--price", "1e5"}}));
  const Value& fast = first_result(output);
  CHECK(fast.at("job_hours").as_number() == within(1e-6, 1e9 / tok_s / 3600));
  CHECK(fast.at("job_cost").as_number() >
        output.at("results").items()[1].at("job_cost").as_number());
  CHECK(output.at("decision").items().at(0).as_text().starts_with("Buy single-hop-320"));
}

}  // namespace
}  // namespace fabricast::testing
