#include "base/files.hpp"
#include "tests/support/checks.hpp"
#include "tests/tools/calibration_bench.hpp"

namespace fabricast::testing {
namespace {

TEST_CASE("a calibration fits its log, carries over to other fabrics and is stable") {
  const Bench bench;
  const std::string log = nccl_log(bench.fabric, {.factor = 1.25});
  const Value result = bench.calibrate(log);
  CHECK(result.at("error_before").as_number() == within(0.01, 0.2));
  CHECK(result.at("error_after").as_number() < 0.02);
  CHECK(result.at("faults").items().empty());
  int kept = 0;
  for (const Value& parameter : result.at("parameters").items()) {
    if (!parameter.at("identified").as_bool()) {
      ++kept;
      CHECK(parameter.at("after").as_number() == parameter.at("before").as_number());
    }
  }
  CHECK(kept > 0);

  CHECK(large_all_reduce_us({"--fabric", bench.output}) ==
        within(0.03, 1.25 * large_all_reduce_us({"--fabric", bench.fabric})));
  CHECK(large_all_reduce_us({"--fabric", "single-switch-144", "--calibration", bench.output}) ==
        within(0.05, 1.25 * large_all_reduce_us({"--fabric", "single-switch-144"})));

  const std::string first = read_text_file(bench.output);
  CHECK_CONTAINS(first, "run.log (nccl-tests)");
  run_json(
      {"calibrate", bench.folder.path("run.log"), "--fabric", bench.output, "-o", bench.output});
  CHECK(read_text_file(bench.output) == first);
}

TEST_CASE("a calibration uses sizes and times, and asks for an operation that the log lacks") {
  const Bench bench;
  LogStyle style{.operation = "all_gather", .named = false, .factor = 1.1};
  const auto parameters = [&] {
    std::vector<std::string> command = bench.command(nccl_log(bench.fabric, style));
    command.insert(command.end(), {"--op", "all_gather"});
    return to_json(run_json(command).at("parameters"));
  };
  const std::string usual = parameters();
  style.algbw_factor = 0.75;
  CHECK(parameters() == usual);
  style.algbw_factor = 1;
  CHECK_CONTAINS(run_cli(bench.command(nccl_log(bench.fabric, style))).err, "--op");
}

TEST_CASE("a fault is flagged and stays out of the parts") {
  const Bench bench;
  std::string sick;
  std::string sign;
  LogStyle style;
  SUBCASE("a slow link, from times alone") {
    sick = bench.variant("[[link]]\nbetween = [\"gpu2\", \"sw0\"]\nlanes = 8\n");
    sign = "trained down";
  }
  SUBCASE("P2P switched off, as the log says") {
    sick = bench.variant("[pcie]\np2p = false\n");
    sign = "NCCL_P2P_DISABLE";
    style.preamble = "host:1:1 [0] NCCL INFO NCCL_P2P_DISABLE set by environment to 1.\n";
  }
  SUBCASE("P2P out of use, from times alone") {
    sick = bench.variant("[pcie]\np2p = false\n");
    sign = "P2P were not in use";
  }
  SUBCASE("ACS, from times alone") {
    sick = bench.variant("[pcie]\nacs = true\n");
    sign = "ACS were on";
  }
  const Value result = bench.calibrate(nccl_log(sick, style));
  CHECK_CONTAINS(faults_of(result), sign);
  CHECK_CONTAINS(to_json(result.at("warnings")), sign);
  CHECK(result.at("error_after").as_number() < 0.02);
  CHECK(large_all_reduce_us({"--fabric", bench.fabric, "--calibration", bench.output}) ==
        within(0.02, large_all_reduce_us({"--fabric", bench.fabric})));
}

TEST_CASE("a setting that the log shows is not taken for the hardware") {
  const Bench bench;
  std::string setting = "channels = 1";
  std::string variable = "NCCL_MAX_NCHANNELS set by environment to 1";
  SUBCASE("a lone bound on the channels") {}
  SUBCASE("P2P over NVLink alone") {
    setting = "p2p_level = 'nvl'";
    variable = "NCCL_P2P_LEVEL set by environment to NVL";
  }
  SUBCASE("a list of what is left out") {
    setting = "protocol = 'll'";
    variable = "NCCL_PROTO set by environment to ^LL128,Simple";
  }
  const Value result =
      bench.calibrate(nccl_log(bench.variant("[collectives]\n" + setting + "\n"),
                               {.preamble = "h:1:1 [0] NCCL INFO " + variable + "\n"}));
  CHECK(result.at("error_before").as_number() < 0.01);
  CHECK(result.at("faults").items().empty());
}

TEST_CASE("a setting that is not modelled, and a gap that no fault explains, are named") {
  const Bench bench;
  const std::string warnings = to_json(
      bench
          .calibrate(nccl_log(
              bench.fabric,
              {.factor = 0.5,
               .preamble = "h:1:1 [0] NCCL INFO NCCL_BUFFSIZE set by environment to 1024\n"}))
          .at("warnings"));
  CHECK_CONTAINS(warnings, "NCCL_BUFFSIZE=1024 is not modelled");
  CHECK_CONTAINS(warnings, "2.0 times as fast");
}

TEST_CASE("a board with half its NVLinks is flagged") {
  Bench bench;
  bench.fabric = "hgx-h100";
  const Value result = bench.calibrate(
      nccl_log(bench.folder.write("half.toml", "extends = 'hgx-h100'\nnvlink.links = 9\n")));
  CHECK_CONTAINS(faults_of(result), "9 of its 18 NVLinks");
}

TEST_CASE("a copy matrix names the link that is slow") {
  const Bench bench;
  const Value healthy = run_json({"show", bench.fabric}).at("pairs").items().front();
  std::string log =
      "Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)\n D\\D 0 1 2 3\n";
  for (int src = 0; src < 4; ++src) {
    log += std::to_string(src);
    for (int dst = 0; dst < 4; ++dst) {
      const double rate =
          healthy.at("bandwidth_gb_s").as_number() * (src == 1 || dst == 1 ? 0.5 : 1);
      log += fmt::format(" {:.2f}", src == dst ? 1400 : rate);
    }
    log += "\n";
  }
  const Value result = bench.calibrate(log);
  REQUIRE(result.at("faults").items().size() == 1);
  CHECK_CONTAINS(faults_of(result), "gpu1->sw0 had trained down to x8");
  CHECK(large_all_reduce_us({"--fabric", bench.output}) >
        1.8 * large_all_reduce_us({"--fabric", bench.fabric}));
}

TEST_CASE("rows that failed validation are left out, and never fitted alone") {
  const Bench bench;
  const Value result = bench.calibrate(nccl_log(bench.fabric, {.wrong_from = 64 << 20}));
  CHECK_CONTAINS(faults_of(result), "validation failed");
  CHECK(result.at("benchmarks").items().front().at("figures").as_number() == 8);

  const std::string good = read_text_file(bench.output);
  const CliResult refused = run_cli(bench.command(nccl_log(bench.fabric, {.wrong_from = 0})));
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.err, "validation failed");
  CHECK(read_text_file(bench.output) == good);
}

TEST_CASE("a collectives.csv gives the rows of this fabric, or all if it names just one") {
  const Bench bench;
  const auto table = [](const std::string& first, const std::string& second) {
    return fmt::format(
        "fabric,op,gpus,bytes,time_us,set\n{0},all_reduce,0-3,1024,14,\n"
        "{0},all_reduce,0-1,1024,9,collectives.launch=graph\n"
        "{1},all_reduce,0-3,2048,14,\n",
        first, second);
  };
  const auto figures = [&](const std::string& text) {
    return bench.calibrate(text).at("benchmarks").items().front().at("figures").as_number();
  };
  CHECK(figures(table("server", "other")) == 2);
  CHECK(figures(table("other", "other")) == 3);
  CHECK_CONTAINS(run_cli(bench.command(table("one", "other"))).err,
                 "no row is of the fabric server");
}

TEST_CASE("a log of more GPUs than the fabric has is refused") {
  const Bench bench;
  const CliResult result =
      run_cli(bench.command(read_text_file(source_path("examples/calibration/all_reduce.log"))));
  CHECK(result.status == 2);
  CHECK_CONTAINS(result.err, "measured on 8 GPUs");
}

TEST_CASE("the walk-through goes from a pasted topology and log to calibrated tokens/s") {
  const TempFolder folder;
  const std::string server = folder.path("server.toml");
  const std::string calibrated = folder.path("calibrated.toml");
  run_json({"import", source_path("examples/smi-topo.txt"), "--gpu", "rtx-pro-6000-server", "--cpu",
            "epyc-turin", "-o", server});
  const Value result = run_json({"calibrate", source_path("examples/calibration/all_reduce.log"),
                                 "--fabric", server, "-o", calibrated});
  CHECK(result.at("faults").items().empty());
  CHECK(result.at("error_after").as_number() < result.at("error_before").as_number() / 2);
  const auto tokens_per_s = [](const std::string& fabric) {
    const Value run =
        run_json({"predict", "--fabric", fabric, "--model", "llama-3.1-70b", "--weights", "fp8",
                  "--input", "3500", "--output", "500", "--concurrency", "64"});
    return run.at("results").items().front().at("output_tok_s").as_number();
  };
  CHECK(tokens_per_s(calibrated) < 0.97 * tokens_per_s(server));
}

}  // namespace
}  // namespace fabricast::testing
