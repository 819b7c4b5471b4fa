#include "base/files.hpp"
#include "base/json.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

namespace fabricast::testing {
namespace {

/// Each GPU moves 1000 bytes a microsecond, and any two are 2 us apart.
class Star {
 public:
  [[nodiscard]] std::vector<std::string> command(std::string_view schedule,
                                                 std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"replay", folder.write("s.csv", schedule), "--fabric", fabric_});
    return flags;
  }
  [[nodiscard]] std::string refusal(std::string_view schedule) const {
    const CliResult result = run_cli(command(schedule));
    CHECK(result.status == 2);
    return result.err;
  }

  TempFolder folder;

 private:
  std::string fabric_ = folder.write("star.toml", R"([[switch]]
name = "sw"
gpus = "0-3"
port = { bandwidth = "1 GB/s", latency = "1 us" })");
};

}  // namespace

TEST_CASE("replay shares links, and starts a copy after its prerequisites and its start time") {
  const Value replayed =
      run_json(Star().command("id,src,dst,bytes,after,start_us\n"
                              "last,2,0,1000,short long,5\n"
                              "short,0,2,10000,,\n"
                              "long,gpu1,GPU2,30 kB,,\n"
                              "late,3,0,0,short,100\n"));
  const auto& rows = replayed.at("results").items();
  REQUIRE(rows.size() == 4);
  CHECK(rows[0].at("id").as_text() == "last");
  CHECK(rows[0].at("start_us").as_number() == within(1e-12, 42));
  CHECK(rows[0].at("finish_us").as_number() == within(1e-12, 45));
  CHECK(rows[1].at("finish_us").as_number() == within(1e-12, 22));
  CHECK(rows[3].at("start_us").as_number() == within(1e-12, 100));
  CHECK(replayed.at("time_us").as_number() == within(1e-12, 102));
  CHECK(replayed.at("bottleneck").as_text() == "sw->gpu2");
}

TEST_CASE("replay numbers rows that have no id, and a summary has only the time") {
  const Star star;
  const auto* const schedule = "src,dst,bytes,after\n0,1,1000,\n1,2,1000,0.0\n";
  CHECK(run_cli(star.command(schedule, {"--format", "csv"}))
            .out.starts_with("id,start_us,finish_us\n0,0,"));
  const Value summary = run_json(star.command(schedule, {"--summary"}));
  CHECK(summary.at("time_us").as_number() == within(1e-12, 6));
  CHECK(summary.find("results") == nullptr);
}

TEST_CASE("replay traces each GPU and each link") {
  const Star star;
  const std::string trace = star.folder.path("trace.json");
  run_json(star.command("src,dst,bytes\n0,1,1000\n3,1,1000\n", {"--trace", trace}));
  std::string names;
  const Value document = parse_json(read_text_file(trace), trace);
  for (const Value& event : document.at("traceEvents").items()) {
    const Value& named = event.at("ph").as_text() == "M" ? event.at("args") : event;
    names.append(named.at("name").as_text()).append("|");
  }
  CHECK_CONTAINS(names, "gpu0|0 to gpu1|gpu3|1 to gpu1|");
  CHECK_CONTAINS(names, "sw->gpu1");
}

TEST_CASE("replay names the line and the cause of a bad schedule") {
  const Star star;
  const std::string header = "id,src,dst,bytes,after\n";
  CHECK_CONTAINS(star.refusal(header + "a,0,1,5,\n\nb,0,1,5,c\nc,0,1,5,a b\n"),
                 "s.csv:4: a cycle can never start: 'b' after 'c' after 'b'");
  CHECK_CONTAINS(star.refusal(header + "a,0,1,5,a\n"), "'a' after 'a'");
  CHECK_CONTAINS(star.refusal(header + "a,0,1,5,z\n"), "s.csv:2: after: unknown id 'z'");
  CHECK_CONTAINS(star.refusal(header + "a,0,1,5,\na,0,1,5,\n"), "s.csv:3: duplicate id 'a'");
  CHECK_CONTAINS(star.refusal(header + "a,0,4,5,\n"), "dst: the fabric has no GPU '4'");
  CHECK_CONTAINS(star.refusal(header + "a,0.5,1,5,\n"), "src: the fabric has no GPU");
  CHECK_CONTAINS(star.refusal(header + "a,1,1,5,\n"), "both GPU 1");
  for (const char* size : {"-1", "nan", "1e300", "1e999", ""}) {
    CHECK_CONTAINS(star.refusal(header + "a,0,1," + size), "s.csv:2: bytes");
  }
  CHECK_CONTAINS(star.refusal("src,dst,size\n0,1,5\n"), "no column named bytes");
  CHECK_CONTAINS(run_cli(star.command("src,dst,bytes,start_ms\n0,1,5,2\n")).err, "'start_us'?");
}

TEST_CASE("the command line suggests what was meant") {
  const CliResult flag = run_cli({"replay", "s.csv", "--fabirc", "hgx-h100"});
  CHECK(flag.status == 2);
  CHECK_CONTAINS(flag.err, "error: unknown flag '--fabirc'; did you mean '--fabric'?");
  CHECK_CONTAINS(run_cli({"repaly"}).err, "did you mean 'replay'?");
  CHECK_CONTAINS(run_cli({"--fabric", "hgx-h100"}).err, "name the command first");
  CHECK_CONTAINS(run_cli({"replay", "a", "b", "--fabric", "c"}).err, "did not expect 'b'");
  CHECK_CONTAINS(run_cli({"help", "replay"}).out, "Examples:");
  CHECK(run_cli({"--version"}).out.starts_with("fabricast "));
}

}  // namespace fabricast::testing
