#include <cmath>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/toml.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"
#include "topologies/catalog/parameters.hpp"

namespace fabricast {
namespace {

using testing::run_cli;
using testing::run_json;
using testing::TempFolder;
using testing::within;

const std::string header = "fabric,op,gpus,bytes,time_us,set\n";

/// Rows on which the simulator is too high by `factor`.
std::string rows_off_by(double factor, const std::string& fabric, const std::string& sizes,
                        const std::string& name = "") {
  const Value simulated = run_json(
      {"collective", "--fabric", fabric, "--op", "all_reduce", "--gpus", "0-3", "--sizes", sizes});
  std::string rows;
  for (const Value& row : simulated.at("results").items()) {
    rows += fmt::format("{},all_reduce,0-3,{},{},\n", name.empty() ? fabric : name,
                        row.at("bytes").as_number(), row.at("time_us").as_number() / factor);
  }
  return rows;
}

const Value& entry(const Value& list, const std::string& key, const std::string& wanted) {
  for (const Value& item : list.items()) {
    if (item.at(key).as_text() == wanted) {
      return item;
    }
  }
  throw std::runtime_error("no entry has " + key + " = " + wanted);
}

double figure(const Value& list, const std::string& key, const std::string& wanted,
              const std::string& field) {
  return entry(list, key, wanted).at(field).as_number();
}

TEST_CASE("validate scores a table of the library's choices by agreement") {
  const TempFolder folder;
  folder.write("choices.csv",
               "fabric,set,op,bytes,algorithm,protocol,channels\n"
               "hgx-h100,,all_reduce,1024,ring,ll,1\n"
               "hgx-h100,,all_reduce,1G,nvls,simple,24\n"
               "hgx-h100,collectives.nvls=false,all_reduce,1G,tree,simple,24\n"
               "hgx-h100,cluster.nodes=2,all_reduce,1G,nvls,simple,16\n");
  const Value choices = run_json({"validate", folder.path()}).at("choices");
  const Value& groups = choices.at("groups");
  CHECK(figure(groups, "group", "server", "channels_agreement") == within(1e-4, 2.0 / 3));
  CHECK(figure(groups, "group", "network", "algorithm_protocol_agreement") == 1);
  CHECK(figure(groups, "group", "all", "algorithm_protocol_agreement") == 0.75);
  CHECK(choices.at("differences").items().at(1).at("modelled_algorithm").as_text() == "ring");

  folder.write("collectives.csv", header + rows_off_by(1.1, "hgx-h100", "1K"));
  CHECK(run_json({"validate", folder.path()}).at("results").items().size() == 1);
  CHECK(run_json({"validate", folder.path(), "--table", "choices"}).at("results").items().empty());
  CHECK(run_json({"validate", folder.path(), "--table", "collectives"}).find("choices") == nullptr);
}

TEST_CASE("validate scores a group as the mean of its machines' medians") {
  const TempFolder folder;
  folder.write("collectives.csv", header + rows_off_by(1.1, "dual-switch-144", "1K:64K") +
                                      rows_off_by(3, "dual-switch-144", "1M") +
                                      rows_off_by(0.7, "nvlink-pairs", "1M") +
                                      rows_off_by(1.05, "dgx1-v100", "4K,1M"));
  const Value result = run_json({"validate", folder.path()});
  const Value& machines = result.at("results");
  CHECK(figure(machines, "fabric", "dual-switch-144", "rows") == 8);
  CHECK(figure(machines, "fabric", "dual-switch-144", "median_error") == within(1e-4, 0.1));
  CHECK(figure(machines, "fabric", "dual-switch-144", "p90_error") == within(1e-4, 0.67));
  CHECK(figure(machines, "fabric", "nvlink-pairs", "bias") == within(1e-4, -0.3));
  CHECK(figure(result.at("groups"), "group", "pcie", "score") == within(1e-4, 0.2));
  CHECK(figure(result.at("groups"), "group", "nvlink", "score") == within(1e-4, 0.05));
  CHECK(result.at("worst_rows").items().front().at("deviation").as_number() == within(1e-4, 2));

  const Value one = run_json({"validate", folder.path(), "--fabric", "DGX1_V100", "--rows"});
  CHECK(one.at("rows").items().size() == 2);
  CHECK(one.at("rows").items().back().at("bytes").as_number() == 1 << 20);
  CHECK_FALSE(one.at("rows").items().back().at("bottleneck").as_text().empty());

  CHECK(run_cli({"validate", folder.path(), "--plots", folder.path("plots")}).status == 0);
  CHECK_CONTAINS(read_text_file(folder.path("plots/collectives-dgx1-v100.svg")), "simulated");
}

TEST_CASE("validate scores a serving run on its throughput, or else its TPOT") {
  const Value simulated = run_json({"predict", "--fabric", "hgx-h100", "--model", "llama-3.1-8b",
                                    "--tp", "2", "--input", "128", "--output", "32",
                                    "--concurrency", "4", "--set", "serving.requests=8"})
                              .at("results")
                              .items()
                              .front();
  const std::string run = "hgx-h100,llama-3.1-8b,2,128,32,4,serving.requests=8";
  const TempFolder folder;
  folder.write("serving.csv",
               fmt::format("fabric,model,tp,input,output,concurrency,set,output_tok_s,ttft_ms,"
                           "tpot_ms\n{0},{1},,99\n{0},,{2},{3}\n"
                           "hgx-h100,llama-3.1-405b,1,128,32,4,,10,,\n",
                           run, simulated.at("output_tok_s").as_number() / 1.2,
                           simulated.at("ttft_ms").as_number() / 1.5,
                           simulated.at("tpot_ms").as_number() / 0.9));
  const Value result = run_json({"validate", folder.path(), "--rows"});
  const std::vector<Value>& rows = result.at("rows").items();
  CHECK(rows.at(0).at("deviation").as_number() == within(1e-4, 0.2));
  CHECK(rows.at(1).at("deviation").as_number() == within(1e-4, -0.1));
  CHECK_FALSE(rows.at(2).at("refusal").as_text().empty());
  CHECK(figure(result.at("groups"), "table", "serving", "score") == within(1e-4, 0.2));
  CHECK(figure(result.at("findings"), "name", "ttft_median_error", "value") == within(1e-4, 0.5));
}

TEST_CASE("validate counts a refused row as 100% and says why") {
  const TempFolder folder;
  folder.write("collectives.csv", header +
                                      "dual-switch-144,all_reduce,0-11,1024,20,\n"
                                      "dual-switch-144,all_reduce,0-7,1024,20,pcie.p2b=false\n");
  const Value result = run_json({"validate", folder.path()});
  CHECK(figure(result.at("groups"), "group", "pcie", "score") == 1);
  CHECK_CONTAINS(result.at("warnings").items().at(0).as_text(), "collectives.csv:2: refused");
  CHECK_CONTAINS(result.at("warnings").items().at(1).as_text(), "p2b");
}

TEST_CASE("validate names the file and line of what it cannot read") {
  const auto error_for = [](const std::string& table, const std::string& text) {
    const TempFolder folder;
    folder.write("fabrics/mine.toml", "extends = \"dual-switch-144\"\n");
    folder.write(table, text);
    const testing::CliResult result = run_cli({"validate", folder.path()});
    CHECK(result.status == 2);
    return result.err;
  };
  const auto row_error = [&](const std::string& row) {
    return error_for("collectives.csv", header + row + "\n");
  };
  CHECK_CONTAINS(row_error("mine,all_reduce,0-7,1024,-3,"), "collectives.csv:2: time_us");
  CHECK_CONTAINS(row_error("mine,all_reduce,0-7,1024,nan,"), "collectives.csv:2: time_us");
  CHECK_CONTAINS(row_error("mine,all_redoos,0-7,1024,3,"), "all_reduce");
  CHECK_CONTAINS(row_error("mien,all_reduce,0-7,1024,3,"), "collectives.csv:2: fabric");
  CHECK_CONTAINS(row_error("mine,all_reduce,0-7,1024,3,fast"), "collectives.csv:2: set");
  CHECK_CONTAINS(row_error(""), "no rows");
  CHECK_CONTAINS(error_for("notes.csv", "a,b\n"), "collectives.csv");
  CHECK_CONTAINS(error_for("kernels_gemm.csv", "gpu,dtype,m,n,time_us\n"), "no column named k");
  CHECK_CONTAINS(
      error_for("serving.csv", "fabric,model,input,output,concurrency\nmine,qwen3-32b,1,1,1\n"),
      "serving.csv:2: the row needs output_tok_s or tpot_ms");
}

TEST_CASE("validate reads a table as a spreadsheet saves it") {
  const auto scores_of = [](const std::string& name, const std::string& text) {
    const TempFolder folder;
    folder.write(name, text);
    return to_json(run_json({"validate", folder.path()}).at("results"));
  };
  CHECK(scores_of("Collectives.CSV",
                  "\xEF\xBB\xBFOur runs\r\n\r\nTime_us;OP;Bytes;Fabric;GPUs;Set\r\n"
                  "20,5;All-Reduce;1K;Hgx-H100;0 1 2 3;\r\n1,5;all_reduce;0;hgx-h100;0-3;\r\n") ==
        scores_of("collectives.csv", header + "hgx-h100,all_reduce,0-3,1024,20.5,\n"));
}

TEST_CASE("validate fails if a score is worse than its baseline") {
  const TempFolder folder;
  const auto status_at = [&](double factor, const std::string& baseline) {
    folder.write("collectives.csv", header + rows_off_by(factor, "hgx-h100", "4K"));
    return run_cli({"validate", folder.path(), "--baseline", baseline}).status;
  };
  for (const char* format : {"csv", "json"}) {
    folder.write("collectives.csv", header + rows_off_by(1.1, "hgx-h100", "4K"));
    const std::string baseline =
        folder.write("baseline", run_cli({"validate", folder.path(), "--format", format}).out);
    CHECK(status_at(1.1, baseline) == 0);
    CHECK(status_at(1.05, baseline) == 0);
    CHECK(status_at(1.11, baseline) == 1);
  }
}

TEST_CASE("validate joins folders, in which a fabric's name means one machine") {
  const TempFolder folder;
  folder.write("a/fabrics/mine.toml", "extends = \"hgx-h100\"\n");
  folder.write("a/collectives.csv", header + rows_off_by(1.1, "hgx-h100", "1K", "mine"));
  folder.write("b/collectives.csv", header + rows_off_by(1.3, "hgx-h100", "2K,4K", "Mine"));
  const std::string first = folder.path("a");
  const Value result = run_json({"validate", first, folder.path("b"), first + "/", "--rows"});
  CHECK(result.at("rows").items().size() == 3);
  CHECK(result.at("results").items().size() == 1);
  CHECK(figure(result.at("results"), "fabric", "mine", "median_error") == within(1e-4, 0.3));
  CHECK(figure(result.at("folders"), "folder", first, "score") == within(1e-4, 0.1));
  CHECK_CONTAINS(run_cli({"validate", first, folder.path("c")}).err, "not a folder");
}

TEST_CASE("fit reaches one optimum from a cold start, a warm one and any thinning") {
  const TempFolder folder;
  folder.write("collectives.csv", header + rows_off_by(0.8, "hgx-a100", "1K:64M") +
                                      rows_off_by(1.2, "dual-switch-144", "1K:64M"));
  const auto score_with = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"fit", folder.path()});
    const Value groups = run_json(flags).at("groups");
    return figure(groups, "group", "nvlink", "score") + figure(groups, "group", "pcie", "score");
  };
  const double cold = score_with({});
  CHECK(std::abs(score_with({"--warm"}) - cold) < 0.005);
  CHECK(std::abs(score_with({"--rows-per-machine", "5"}) - cold) < 0.005);
}

TEST_CASE("a machine that is only scored moves no parameter") {
  const TempFolder folder;
  const std::string trusted = header + rows_off_by(0.8, "hgx-a100", "1K:16K");
  folder.write("collectives.csv", trusted);
  const Value alone = run_json({"fit", folder.path()});
  folder.write("collectives.csv", trusted + rows_off_by(3, "hgx-h100", "1K:16K"));
  const Value both = run_json({"fit", folder.path(), "--score-only", "hgx-h100"});
  CHECK(figure(both.at("results"), "fabric", "hgx-a100", "bias") ==
        figure(alone.at("results"), "fabric", "hgx-a100", "bias"));
  CHECK(figure(both.at("results"), "fabric", "hgx-h100", "median_error") > 1);
  CHECK_CONTAINS(run_cli({"fit", folder.path(), "--score-only", "hgx-h10"}).err, "hgx-h100");
  CHECK_CONTAINS(
      run_cli({"fit", folder.path(), "--score-only", "hgx-a100", "--score-only", "hgx-h100"}).err,
      "no machine is left");
}

TEST_CASE("fit explains what it sees, and leaves out together the machines of one server") {
  const TempFolder folder;
  folder.write("fabrics/twin.toml", "extends = \"hgx-a100\"\n");
  folder.write("collectives.csv", header + rows_off_by(0.6, "hgx-a100", "1K:16K") +
                                      rows_off_by(0.6, "hgx-a100", "1K:16K", "twin"));
  const Value result = run_json({"fit", folder.path(), "-o", folder.path("fitted")});
  CHECK(figure(result.at("groups"), "group", "nvlink", "score") < 0.05);
  CHECK(figure(result.at("groups"), "group", "nvlink", "left_out_score") > 0.2);

  const std::string written = read_text_file(folder.path("fitted/collectives.toml"));
  CHECK(read_estimates(parse_toml(written, "fitted"), Basis::fitted).size() ==
        result.at("parameters").items().size());
  CHECK(run_cli({"fit", folder.path(), "--threads", "1", "-o", folder.path("again")}).status == 0);
  CHECK(read_text_file(folder.path("again/collectives.toml")) == written);
  CHECK_CONTAINS(run_cli({"fit", folder.path(), "--group", "serving"}).err, "needs serving.csv");
}

}  // namespace
}  // namespace fabricast
