#include "base/json.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast::testing {
namespace {

using Words = std::vector<std::string>;

std::string warnings_of(const Words& command) { return to_json(run_json(command).at("warnings")); }

Words listed(Words command) {
  command.insert(command.begin(), "list");
  const Value output = run_json(command);
  Words ids;
  for (const Value& row : output.at("results").items()) {
    ids.push_back(row.at("id").as_text());
  }
  return ids;
}

const std::string small_study =
    "model = 'llama-3.1-8b'\nlayout = { tp = 1 }\nconcurrency = [2]\n[[workload]]\ninput = "
    "100\noutput = 10\n";

}  // namespace

TEST_CASE("a fabric's warnings reach every command") {
  const TempFolder folder;
  const std::string fabric =
      folder.write("fabrics/odd.toml", "extends = 'dual-switch-144'\ncaveat = 'Mind this'");
  const std::string table =
      folder.write("collectives.csv", "fabric,op,bytes,time_us\nodd,all_reduce,1024,30\n");
  const std::string plan = folder.write(
      "p.toml", small_study + "[[candidate]]\nfabric = 'fabrics/odd.toml'\nprice = 90000");
  for (const Words& command : std::vector<Words>{
           {"show", fabric},
           {"collective", "--fabric", fabric, "--op", "all_reduce", "--sizes", "1K"},
           {"predict", "--fabric", fabric, "--model", "llama-3.1-8b", "--tp", "1", "--input", "9",
            "--output", "9", "--concurrency", "1"},
           {"compare", "--fabric", "hgx-h100", "--fabric", fabric, "--model", "llama-3.1-8b",
            "--tp", "1", "--input", "9", "--output", "9", "--concurrency", "1"},
           {"train", "--fabric", fabric, "--model", "llama-3.1-8b", "--strategy", "fsdp",
            "--sequence", "4096", "--batch-tokens", "32768"},
           {"replay", source_path("examples/schedule.csv"), "--fabric", fabric},
           {"plan", plan},
           {"calibrate", table, "--fabric", fabric, "-o", folder.path("out.toml")},
           {"validate", folder.path()},
           {"fit", folder.path(), "--group", "collectives", "--warm", "--rounds", "0"}}) {
    INFO(command.front());
    CHECK_CONTAINS(warnings_of(command), "odd: Mind this");
  }
}

TEST_CASE("a doubtful figure is named in flags and in plans") {
  CHECK_CONTAINS(
      warnings_of({"collective", "--fabric", "hgx-h100", "--op", "all_reduce", "--sizes", "1Mb"}),
      "--sizes: '1Mb' is read as 1 MB");
  CHECK_CONTAINS(warnings_of({"predict", "--fabric", "hgx-h100", "--model", "llama-3.1-8b", "--tp",
                              "1", "--input", "9", "--output", "9", "--concurrency", "1,024"}),
                 "--concurrency: '1,024' is read as a list of 2");
  const TempFolder folder;
  const std::string warnings = warnings_of(
      {"plan",
       folder.write(
           "p.toml",
           small_study + "[[candidate]]\nfabric = 'hgx-h100'\nprice = '128.000'\npower = 6.5")});
  CHECK_CONTAINS(warnings, "p.toml:9: price: '128.000' is read as 128");
  CHECK_CONTAINS(warnings, "p.toml:10: power: '6.5' is read as 6.5 W");
}

TEST_CASE("a column that no score uses is named") {
  const TempFolder folder;
  folder.write("serving.csv",
               "fabric,model,tensor_parallel,input,output,concurrency,output_tok_s,note\nhgx-h100,"
               "llama-3.1-8b,1,9,9,1,100,made up\n");
  const std::string warnings = warnings_of({"validate", folder.path()});
  CHECK_CONTAINS(warnings, "ignoring the unknown column 'tensor_parallel'");
  CHECK(warnings.find("'note'") == std::string::npos);
  CHECK_CONTAINS(
      warnings_of({"inspect", folder.write("c.csv", "op,gpu,bytes,time_us\nall_reduce,0-1,8,9\n")}),
      "did you mean 'gpus'");
}

TEST_CASE("list finds parts and fabrics by vendor or part") {
  CHECK(listed({"gpus", "AMD"}) == Words{"mi300x", "mi325x", "mi355x", "r9700"});
  CHECK(listed({"fabrics", "xgmi", "turin"}) == Words{"mi355x-8"});
  CHECK(listed({"dell"}) == Words{"dell-xe9680"});
  CHECK(listed({"gb300"}) == Words{"gb300", "gb300-nvl72"});
  CHECK_CONTAINS(run_cli({"list", "fabrcs"}).err, "did you mean 'fabrics'");
}

}  // namespace fabricast::testing
