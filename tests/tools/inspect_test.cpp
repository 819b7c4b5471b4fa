#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast {
namespace {

using testing::run_cli;
using testing::run_json;
using testing::source_path;

TEST_CASE("inspect gives a log's runs in every format") {
  const std::string file = source_path("examples/logs/all_reduce.log");
  const Value result = run_json({"inspect", file});
  CHECK(result.at("kind").as_text() == "nccl-tests");
  const Value& run = result.at("runs").items().at(0);
  CHECK(run.at("op").as_text() == "all_reduce");
  CHECK(run.at("ranks").as_number() == 4);
  CHECK(run.at("rows").items().at(0).at("bytes").as_number() == 1024);
  CHECK(run.at("rows").items().at(0).at("time_us").as_number() == 14.09);
  CHECK_CONTAINS(run_cli({"inspect", file}).out, "all_reduce, 4 ranks, NCCL 2.27.5");
  CHECK_CONTAINS(run_cli({"inspect", file, "--format", "csv"}).out, "0,all_reduce,4,1024,14.09");
}

TEST_CASE("inspect gives null for what a log does not say") {
  const testing::TempFolder folder;
  const Value result = run_json(
      {"inspect",
       folder.write("a.txt",
                    "64 16 float sum -1 7.5 0.01 0.01 0\nRunning device_to_device_memcpy_read_ce.\n"
                    "memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n 0 1\n0 N/A 30.00\n1 "
                    "20.00 N/A\n")});
  CHECK(result.at("runs").items().at(0).at("op").is(Value::Kind::null));
  const Value& matrix = result.at("matrices").items().at(0);
  CHECK(matrix.at("unit").as_text() == "GB/s");
  CHECK(matrix.at("values").items().at(0).items().at(0).is(Value::Kind::null));
  CHECK(matrix.at("values").items().at(0).items().at(1).as_number() == 30);
}

TEST_CASE("inspect tells configs and topology dumps from logs, and refuses the rest") {
  const testing::TempFolder folder;
  CHECK(run_json({"inspect", source_path("examples/models")}).at("parameters").as_number() ==
        51055165440);
  const Value dump = run_json(
      {"inspect", folder.write("a.txt", "\tGPU0\tGPU1\nGPU0\t X \tNV4\nGPU1\tNV4\t X \n")});
  CHECK(dump.at("kind").as_text() == "smi-topo");
  CHECK(dump.at("total_nvlinks").as_number() == 4);
  const auto refused = run_cli({"inspect", folder.write("b.txt", "Dear vendor,\n")});
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.err, "cannot tell what this is");
}

}  // namespace
}  // namespace fabricast
