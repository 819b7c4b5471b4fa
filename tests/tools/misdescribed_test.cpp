// A machine that is sick, or is not what its fabric says, must leave the parts' values alone.
#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/tools/calibration_bench.hpp"

namespace fabricast::testing {
namespace {

std::string changed(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(contains(text, from));
  replace_all(text, from, to);
  return text;
}

std::string warnings_of(const Value& result) { return to_json(result.at("warnings")); }

TEST_CASE("a run that is not the fabric's doing is named, and fits nothing") {
  Bench bench;
  std::string log = nccl_log(bench.fabric, {.factor = 1.3});
  std::string sign;
  SUBCASE("another GPU") {
    log = changed(log, "] GPU", "] NVIDIA L20");
    sign = "'NVIDIA L20', which is not the fabric's rtx-pro-6000-server";
  }
  SUBCASE("a GPU that the catalog lacks") {
    log = changed(log, "] GPU", "] NVIDIA A30");
    sign = "The catalog lacks that GPU";
  }
  SUBCASE("devices chosen by UUID") {
    bench.fabric = "direct-attach-2s";
    log = "$ CUDA_VISIBLE_DEVICES=GPU-1a,GPU-2b,GPU-3c,GPU-4d ./all_reduce_perf\n" + log;
    sign = "CUDA_VISIBLE_DEVICES";
  }
  SUBCASE("buses on two sockets") {
    bench.fabric = "direct-attach-2s";
    log = changed(log, "[0x03]", "[0xc1]");
    sign = "on two sockets";
  }
  SUBCASE("registered buffers") {
    log = "$ ./all_reduce_perf -b 1K -R 1\n" + log;
    sign = "-R 1";
  }
  SUBCASE("a gap beyond any healthy part") {
    log = nccl_log(bench.fabric, {.factor = 0.25});
    sign = "4.0 times as fast";
  }
  SUBCASE("TCP sockets between hosts") {
    bench.fabric = bench.variant("[cluster]\nnodes = 2\nnics = 1\n");
    log = changed(changed(log, "host device  2", "other device  0"), "host device  3",
                  "other device  1");
    log = "$ mpirun -x NCCL_IB_DISABLE=1 ./all_reduce_perf\n" + log;
    sign = "(NET/Socket) instead of RDMA, so the run is not fitted: NCCL_IB_DISABLE=1";
  }
  const Value result = bench.calibrate(log);
  CHECK_CONTAINS(warnings_of(result), sign);
  CHECK(result.at("parameters").items().empty());
  CHECK_CONTAINS(read_text_file(bench.output), "No parameter was fitted");
}

TEST_CASE("CUDA_VISIBLE_DEVICES says which GPUs ran") {
  Bench bench;
  const std::string log = nccl_log(bench.fabric);
  bench.fabric = "dual-switch-144";
  std::vector<std::string> told = bench.command(log);
  told.insert(told.end(), {"--gpus", "0,1,4,5"});
  const double expected = run_json(told).at("error_before").as_number();
  CHECK(bench.calibrate(log).at("error_before").as_number() < expected / 2);
  for (const char* shell : {"$ CUDA_VISIBLE_DEVICES=0,1,4,5 ./all_reduce_perf -g 4\n",
                            "export CUDA_VISIBLE_DEVICES=\"0,1,4,5\"\n"}) {
    CHECK(bench.calibrate(shell + log).at("error_before").as_number() == expected);
  }
}

TEST_CASE("options that change what a launch costs leave only the long rows") {
  const Bench bench;
  const std::string log = nccl_log(bench.fabric);
  for (const std::string& text :
       {changed(log, "iters: 5", "iters: 5 agg iters: 8"), "$ ./all_reduce_perf -z 1\n" + log}) {
    const Value result = bench.calibrate(text);
    CHECK_CONTAINS(warnings_of(result), "changes what a launch costs");
    CHECK(result.at("benchmarks").items().front().at("figures").as_number() < 5);
  }
}

TEST_CASE("a delay beyond any part's does not become the GPU's latency") {
  const Bench bench;
  const Value result = bench.calibrate(nccl_log(bench.fabric, {.delay_us = 100}));
  CHECK_CONTAINS(faults_of(result), "small collectives are");
  const auto small_us = [](const std::string& fabric) {
    const Value run =
        run_json({"collective", "--fabric", fabric, "--op", "all_reduce", "--sizes", "1K"});
    return run.at("results").items().front().at("time_us").as_number();
  };
  CHECK(small_us(bench.output) == within(0.1, small_us(bench.fabric)));
}

TEST_CASE("a link that is many times too slow is named and written down") {
  const Bench bench;
  const Value result = bench.calibrate(
      "Running host_to_device_memcpy_ce.\nmemcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n"
      " 0 1 2 3\n0 55.1 1.2 55.3 55.0\n");
  CHECK_CONTAINS(faults_of(result), "gpu1->sw0");
  const Value shown = run_json({"show", bench.output});
  CHECK(shown.at("pairs").items().front().at("bandwidth_gb_s").as_number() == within(0.3, 1.2));
}

TEST_CASE("peer access that the fabric denies is written down") {
  Bench bench;
  bench.fabric = bench.variant("[pcie]\np2p = false\n");
  const auto matrix = [](const std::string& state, const std::string& rate) {
    return fmt::format(
        "Unidirectional P2P={0} Bandwidth Matrix (GB/s)\n D\\D 0 1\n0 1400 {1}\n1 {1} 1400\n",
        state, rate);
  };
  std::string log = matrix("Enabled", "52.0");
  SUBCASE("as the log says") {
    log = "Device=0 CAN Access Peer Device=1\nDevice=1 CAN Access Peer Device=0\n" + log;
  }
  SUBCASE("from copies that beat the staged ones") { log = matrix("Disabled", "40.0") + log; }
  SUBCASE("from a collective's times") { log = nccl_log(bench.folder.path("server.toml")); }
  const Value result = bench.calibrate(log);
  CHECK_CONTAINS(warnings_of(result), "pcie.p2p = true");
  CHECK(run_json({"show", bench.output}).at("pairs").items().front().at("transport").as_text() ==
        "p2p");
}

}  // namespace
}  // namespace fabricast::testing
