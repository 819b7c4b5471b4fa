#include <fmt/core.h>

#include "calibrate/logs/log.hpp"
#include "tests/support/checks.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;
using Operations = std::vector<Operation>;

const std::string header =
    "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
const std::string row = "1048576 262144 float sum -1 50.0 20.97 36.70 0 49.0 21.40 37.45 0\n";
const std::string footer = "# Out of bounds values : 0 OK\n";

std::string preamble(int ranks, const std::string& options = "nThread 1 nGpus 1") {
  std::string text = fmt::format("# {} minBytes 8 maxBytes 8\n# Using devices\n", options);
  for (int rank = 0; rank < ranks; ++rank) {
    text += fmt::format("#  Rank {0} Group 0 Pid 7 on node device {0} [0x0{0}] Some GPU\n", rank);
  }
  return text;
}

CollectiveRun only_run(const std::string& text, const std::string& file = "a.log") {
  const Log log = read_log(text, file);
  REQUIRE(log.runs.size() == 1);
  return log.runs[0];
}

double only_time(const std::string& text) {
  const CollectiveRun run = only_run(text);
  REQUIRE(run.rows.size() == 1);
  return in_us(run.rows[0].time);
}

TEST_CASE("a whole nccl-tests run gives its set-up and rows") {
  const CollectiveRun run = only_run(
      "# nccl-tests version 2.17.6 nccl-headers=22807 nccl-library=22705\n"
      "# Collective test starting: alltoall_perf\n" +
      preamble(4, "nThread 1 nGpus 4") + header + row + footer);
  CHECK(run.operation == Operation::all_to_all);
  CHECK(run.ranks == 4);
  CHECK(run.gpus == GpuList{0, 1, 2, 3});
  CHECK(run.settings.version == Version{2, 27, 5});
  CHECK(run.settings.launch == Launch::single_thread);
  CHECK(run.complete);
  CHECK(run.rows.at(0).size == mib(1));
}

TEST_CASE("columns are found by the header, from neither end of a row") {
  CHECK(
      only_time("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong algo "
                "proto nchannels\n"
                "1048576 262144 float sum -1 50.0 20.97 36.70 0 49.0 21.40 37.45 0 RING LL 8\n") ==
      within(1e-9, 50));
  CHECK(only_time(
            "# size count type redop time algbw busbw error\n64 16 float 7.5 0.01 0.01 N/A\n") ==
        within(1e-9, 7.5));
  CHECK(only_time(
            "# size count type root time algbw busbw error\n64 16 float 0 7.5 0.01 0.01 0e+00\n") ==
        within(1e-9, 7.5));
  CHECK(only_time(
            "# bytes N type op time algbw busbw res\n64 16 float sum 0.025 0.00 0.00 2e-07\n") ==
        within(1e-9, 25));
  const CollectiveRun run = only_run(
      "# timestamp size count type redop root time algbw busbw i_min i_max i_p99 i_cv #wrong\n"
      "2026-01-02 03:04:05 64 16 float sum -1 7.5 0.01 0.01 7.1 7.9 7.8 2.0 0\n");
  CHECK(in_us(run.rows.at(0).time) == within(1e-9, 7.5));
  CHECK_FALSE(run.validation_failed);
}

TEST_CASE("rows are read behind any prefix, and without their header") {
  for (const char* prefix :
       {"", " 0: ", "[1,0]<stdout>:", "> ", "2026-01-02T03:04:05Z ", "\x1b[32m", "node1: "}) {
    CHECK(only_time(fmt::format("Here it is:\n```\n{0}{1}{0}{2}```\nIs 20 GB/s low?", prefix,
                                header, row)) == within(1e-9, 50));
  }
  CHECK(only_time(row) == within(1e-9, 50));
  CHECK(only_time("64 16 float sum 33646 0.00 0.00 2e-07") == within(1e-9, 33646));
  CHECK(only_time("64 16 float sum 3 171.88 0.00 0.00 0") == within(1e-9, 171.88));
}

TEST_CASE("a row survives NCCL's lines and mpirun's tags inside it") {
  CHECK(only_time(header +
                  "64 16 float sum -1node:1:2 [0] NCCL INFO AllReduce: opCount 0\n"
                  "node:1:2 [0] NCCL INFO Ring 49.60 12.00 12.00\n"
                  "  413.6 0.00 0.00 0node:1:2 [0] NCCL INFO more\n  400.1 0.00 0.00 0\n") ==
        within(1e-9, 413.6));
  CHECK(only_time(header + "[1,0]<stdout>: 64 16 float sum -1[1,0]<stdout>:  9.5 0.01 0.01 0\n") ==
        within(1e-9, 9.5));
}

TEST_CASE("a log with no readable row is an error that says what was expected") {
  CHECK_CONTAINS(
      error_of([] { return read_log(preamble(2) + header + "Test NCCL failure\n", "a.log"); }),
      "expected rows of 'size count type");
  CHECK_CONTAINS(error_of([] { return read_log("hello\n", "a.log"); }),
                 "expected the output of nccl-tests");
  CHECK_CONTAINS(error_of([] { return read_log("", "a.log"); }), "a.log: found no measurements");
  CHECK_CONTAINS(
      error_of([] { return read_log(header + "64 16 float sum -1 -7.5 0.01 0.01 0", "a.log"); }),
      "a.log:2: -7.5");
}

TEST_CASE("a log with an absurd number of runs is refused") {
  std::string text;
  for (int run = 0; run <= 20'000; ++run) {
    text += "# nThread 1 nGpus 1\n";
  }
  CHECK_CONTAINS(error_of([&] { return read_log(text, "a.log"); }), "limit of 20000 runs");
}

TEST_CASE("a time that was cut short is left out, with a warning") {
  const Log log = read_log(preamble(2) + header + row + "2097152 524288 float sum -1 9", "a.log");
  CHECK(log.runs.at(0).rows.size() == 1);
  CHECK_FALSE(log.runs[0].complete);
  CHECK_CONTAINS(log.warnings.messages().at(0), "cut short");
}

TEST_CASE("size and time count, not the bandwidth derived from them") {
  for (const char* algbw : {"243.29", "212.88"}) {
    const CollectiveRun run = only_run(
        preamble(8) + fmt::format("1073741824 33554432 float 4413.4 {} 212.88 N/A\n", algbw));
    CHECK(in_us(run.rows.at(0).time) == within(1e-9, 4413.4));
    CHECK(run.candidates == Operations{Operation::all_gather, Operation::all_to_all});
  }
  const CollectiveRow rounded =
      only_run(header + "17179869184 1 double sum -1 1.6e+07 1.09 1.09 0\n").rows.at(0);
  CHECK(in_seconds(rounded.printed_time) == 16);
  CHECK(in_seconds(rounded.time) == within(0.001, 15.76));
}

TEST_CASE("an unnamed operation is narrowed down, but not named") {
  const CollectiveRun run = only_run(preamble(8) + header + row);
  CHECK_FALSE(run.operation);
  CHECK(run.candidates == Operations{Operation::all_reduce});
  const std::string two_ranks =
      preamble(2) + header + "1000000 1 float sum -1 100.0 10.00 10.00 0\n";
  CHECK(only_run(two_ranks).candidates == Operations{Operation::all_reduce, Operation::send_recv});
  CHECK(only_run(two_ranks, "sendrecv.txt").candidates == Operations{Operation::send_recv});
  CHECK(only_run("$ ./build/all_reduce_perf -g 2\n" + two_ranks).candidates ==
        Operations{Operation::all_reduce});
  CHECK(only_run("# Collective test starting: hypercube_perf\n" + two_ranks).other_operation ==
        "hypercube");
}

TEST_CASE("ranks come from the highest rank, and groups split them") {
  const std::string rest = header + row;
  const CollectiveRun elided =
      only_run("# Rank 0 Pid 1 on a device 0\n# Rank 15 Pid 1 on b device 7\n" + rest);
  CHECK(elided.ranks == 16);
  CHECK(elided.hosts == 2);
  CHECK(elided.gpus.empty());
  const CollectiveRun split =
      only_run("# Rank 0 Group 0 on a device 0\n# Rank 7 Group 1 on a device 7\n" + rest);
  CHECK(split.ranks == 4);
  CHECK(split.groups == 2);
}

TEST_CASE("wrong values and launch-only times are flagged") {
  CHECK(
      only_run(header + "64 16 float sum -1 7.5 0.01 0.01 0 7.5 0.01 0.01 12\n").validation_failed);
  CHECK(only_run(header + row + "# Out of bounds values : 2 FAILED\n").validation_failed);
  CHECK(only_run("# size count type redop root cputime algbw busbw #wrong\n" + row).launch_only);
}

TEST_CASE("settings belong to the runs that they were given to") {
  const std::string run = preamble(2) + header + row + footer;
  const Log log = read_log(
      "I tried NCCL_P2P_DISABLE=1 before.\nexport NCCL_PROTO=\"LL\"\n"
      "$ NCCL_ALGO=Tree ./all_reduce_perf\n" +
          run + preamble(2) +
          "NCCL version 2.18.3+cuda12.2\n"
          "n:1:1 [0] NCCL INFO NCCL_P2P_LEVEL set by environment to SYS.\n"
          "n:1:1 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct\n" +
          header + row,
      "a.log");
  REQUIRE(log.runs.size() == 2);
  CHECK(log.runs[0].environment.size() == 2);
  CHECK(log.runs[0].settings.algorithm == Algorithm::tree);
  CHECK(log.runs[1].settings.algorithm == Algorithm::automatic);
  CHECK(log.runs[1].settings.protocol == Protocol::ll);
  CHECK(log.runs[1].settings.p2p_level == P2pLevel::sys);
  CHECK(log.runs[1].settings.version == Version{2, 18, 3});
  CHECK(log.runs[1].transports == std::vector<std::string>{"SHM"});
}

TEST_CASE("nccl-tests JSON counts the GPUs of each process, and keeps only NCCL's variables") {
  const std::string json = R"({"args": ["./build/broadcast_perf"], "nccl_version": 22807,
    "env": ["TOKEN=secret", "NCCL_ALGO=Ring"],
    "config": {"nthreads": 1, "ngpus": 4, "graph": 0, "devices": [
      {"rank": 0, "pid": 5, "hostname": "a", "device": 0}, {"rank": 4, "pid": 5, "hostname": "b", "device": 0}]},
    "results": [{"size": 1024, "redop": "none", "root": "     0",
      "out_of_place": {"time": 12.5, "alg_bw": 0.08, "bus_bw": 0.08, "nwrong": "nan"}, "in_place": null}]})";
  const CollectiveRun run = only_run("```json\n" + json + "\n```\n");
  CHECK(run.operation == Operation::broadcast);
  CHECK(run.ranks == 8);
  CHECK(run.hosts == 2);
  CHECK(run.environment == std::map<std::string, std::string>{{"NCCL_ALGO", "Ring"}});
  CHECK(in_us(run.rows.at(0).time) == within(1e-9, 12.5));
  CHECK_FALSE(run.rows[0].wrong);
  const std::string cut =
      error_of([] { return read_log(R"({"nthreads": 1, "env": ["TOKEN=secret)", "a.json"); });
  CHECK_CONTAINS(cut, "cut short");
  CHECK(cut.find("secret") == std::string::npos);
}

TEST_CASE("a table of collectives is read as runs") {
  const Log log = read_log(
      "My sweep\nop;gpus;bytes;time_us\nall_reduce;0-3;1024;12,5\nall_reduce;0-3;2048;13\n",
      "a.txt");
  CHECK(log.kind == LogKind::collectives_table);
  CHECK(log.runs.at(0).ranks == 4);
  CHECK(log.runs[0].rows.size() == 2);
}

}  // namespace
}  // namespace fabricast
