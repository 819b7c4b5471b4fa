#include <algorithm>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/statistics.hpp"
#include "calibrate/logs/log.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace fabricast {
namespace {

using testing::error_of;
using testing::within;

const std::string one_way = "Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)\n";
const std::string figures = "   D\\D 0 1\n 0 900.00 20.00\n 1 10.00 910.00\n";

void check_flow(const CopyFlow& flow, int src, int dst, double rate) {
  CHECK(flow.src == src);
  CHECK(flow.dst == dst);
  CHECK(in_gb_s(flow.rate.value_or(Rate())) == doctest::Approx(rate));
}

TEST_CASE("the P2P sample's matrices become copies from source to destination") {
  const Log writes = read_log(one_way + figures, "a.txt");
  CHECK(writes.kind == LogKind::p2p_test);
  REQUIRE(writes.copies.size() == 2);
  check_flow(writes.copies[0].flows.at(0), 0, 1, 20);
  CHECK(writes.memory.at(1).rate == gb_per_s(910));

  const Log reads = read_log(
      "Unidirectional P2P=Enabled Bandwidth (P2P Reads) Matrix (GB/s)\n" + figures, "a.txt");
  check_flow(reads.copies.at(0).flows.at(0), 1, 0, 20);
  CHECK(reads.matrices.at(0).values[0][1] == 20);

  const Log both =
      read_log("Bidirectional P2P=Disabled Bandwidth Matrix (GB/s)\n" + figures, "a.txt");
  check_flow(both.copies.at(0).flows.at(1), 1, 0, 10);
  CHECK(both.copies[0].p2p == false);
}

TEST_CASE("P2P=Enabled means peer access only where the log shows it") {
  const auto p2p = [](const std::string& before) {
    return read_log(before + one_way + figures, "a.txt").copies.at(0).p2p;
  };
  CHECK_FALSE(p2p("").has_value());
  CHECK(p2p("P2P Connectivity Matrix\n D\\D 0 1\n 0\t1 0\n 1\t0 1\n") == false);
  CHECK(p2p("Device=0 CAN Access Peer Device=1\n") == true);
}

TEST_CASE("the CPU's latency table is shown, but is no latency of a link") {
  const Log log = read_log(
      "P2P=Enabled Latency (P2P Writes) Matrix (us)\n GPU 0 1\n 0 1.3 1.2\n 1 1.1 1.3\n\n"
      " CPU 0 1\n 0 2.0 5.0\n 1 5.0 2.0\n",
      "a.txt");
  CHECK(log.matrices.at(1).name == "lat_enabled_cpu");
  REQUIRE(log.latencies.size() == 2);
  CHECK(in_us(log.latencies[1].time) == within(1e-9, 1.1));
}

TEST_CASE("a matrix is read from Markdown, and one that is cut short says so") {
  const Log table = read_log(
      one_way + "| D\\\\D | 0 | 1 |\n|--|--|--|\n| 0 | 900 | 20 |\n\n| 1 | 10 | 910 | slow!\n",
      "a.md");
  CHECK(table.matrices.at(0).values == read_log(one_way + figures, "a.txt").matrices.at(0).values);
  CHECK_CONTAINS(read_log(one_way + "D\\D 0 1\n0 900 20\n1 10", "a.txt").warnings.messages().at(0),
                 "a.txt:2: only 1 of this matrix's 2 rows");
  CHECK_CONTAINS(error_of([] { return read_log(one_way, "a.txt"); }), "holds no measurement");
}

std::string nvbandwidth(const std::string& name, const std::string& rows,
                        const std::string& unit = "GB/s") {
  return fmt::format(
      "Running {0}.\nmemcpy GPU(row) <- GPU(column) ({2})\n 0 1\n{1}\nSUM {0} 1.00\n", name, rows,
      unit);
}
const std::string pairs = "0 N/A 30.00\n1 20.00 N/A\n";

TEST_CASE("N/A and Waived are not zero") {
  const Log log = read_log("Running one_to_all_read_ce.\nWaived:\n" +
                               nvbandwidth("device_to_device_memcpy_write_ce", pairs),
                           "a.txt");
  CHECK(log.waived == std::vector<std::string>{"one_to_all_read_ce"});
  REQUIRE(log.matrices.size() == 1);
  CHECK_FALSE(log.matrices[0].values[0][0].has_value());
  CHECK(log.copies.size() == 2);
}

TEST_CASE("an nvbandwidth test's name gives the direction, whatever its arrow says") {
  const auto first = [](const std::string& name, const std::string& rows) {
    return read_log(nvbandwidth(name, rows), "a.txt").copies.at(0);
  };
  check_flow(first("device_to_device_memcpy_write_ce", pairs).flows.at(0), 0, 1, 30);
  check_flow(first("device_to_device_memcpy_read_sm", pairs).flows.at(0), 1, 0, 30);
  CHECK(first("device_to_device_memcpy_read_sm", pairs).by_kernel);
  const CopyTest both = first("host_to_device_bidirectional_memcpy_ce", "0 44.00 43.00\n");
  check_flow(both.flows.at(0), host_end, 0, 44);
  CHECK_FALSE(both.flows.at(1).rate.has_value());
  CHECK(first("all_to_host_bidirectional_memcpy_ce", "0 24.00 23.00\n").flows.size() == 4);

  const Log latency =
      read_log(nvbandwidth("host_device_latency_sm", "0 620.00 630.00\n", "ns"), "a.txt");
  CHECK(latency.matrices.at(0).unit == "ns");
  CHECK(in_us(latency.latencies.at(0).time) == within(1e-9, 0.62));
}

TEST_CASE("nvbandwidth's JSON stacks the three matrices of a bidirectional test") {
  const Log log = read_log(R"({"nvbandwidth": {"testcases": [
      {"name": "device_to_device_bidirectional_memcpy_write_ce", "status": "Passed", "bandwidth_matrix":
       [["N/A", "21"], ["21", "N/A"], ["N/A", "19"], ["19", "N/A"], ["N/A", "40"], ["40", "N/A"]]},
      {"name": "all_to_one_write_ce", "status": "Error"}]}})",
                           "a.json");
  REQUIRE(log.matrices.size() == 3);
  CHECK(log.matrices[2].name == "device_to_device_bidirectional_memcpy_write_ce_total");
  check_flow(log.copies.at(0).flows.at(1), 1, 0, 20);
  CHECK(log.failures.size() == 1);
}

TEST_CASE("several tools' output may share a file") {
  const Log log =
      read_log(one_way + figures + nvbandwidth("host_to_device_memcpy_ce", "0 44.00 43.00\n") +
                   "64 16 float sum -1 7.5 0.01 0.01 0\n",
               "a.txt");
  CHECK(log.matrices.size() == 2);
  CHECK(log.runs.size() == 1);
}

void check_run(const CollectiveRun& run, const Value& expected, bool named) {
  std::string name = expected.at("collective").as_text();
  name = name == "alltoall" ? "all_to_all" : name;
  const Operation operation = operation_names.parse(name == "sendrecv" ? "send_recv" : name, "");
  CHECK(run.operation == (named ? std::optional(operation) : std::nullopt));
  CHECK(std::count(run.candidates.begin(), run.candidates.end(), operation) == (named ? 0 : 1));
  CHECK(run.ranks == expected.at("ranks").as_number());
  CHECK(run.hosts == expected.at("hosts").as_number());
  CHECK(run.validation_failed == (expected.find("validation_failed") != nullptr));
  CHECK(run.complete == (expected.find("complete") == nullptr));
  REQUIRE(run.rows.size() == expected.at("data_rows").as_number());
  if (!run.rows.empty()) {
    for (const auto& [key, row] :
         {std::pair{"first", run.rows.front()}, {"last", run.rows.back()}}) {
      CHECK(in_bytes(row.size) == expected.at(key).at("size").as_number());
      CHECK(in_us(row.printed_time) ==
            within(1e-9, expected.at(key).at("oop_time_us").as_number()));
    }
  }
}

void check_runs(const Log& log, const Value& expected) {
  REQUIRE(log.runs.size() == expected.at("run_count").as_number());
  const bool named = expected.at("collective_named_in_file").as_bool();
  CollectiveRun whole = log.runs.front();
  whole.rows.clear();
  for (std::size_t i = 0; i < log.runs.size(); ++i) {
    whole.rows.insert(whole.rows.end(), log.runs[i].rows.begin(), log.runs[i].rows.end());
    if (const Value* runs = expected.find("runs")) {
      check_run(log.runs[i], runs->items()[i], named);
    }
  }
  if (const Value* all = expected.find("all_runs")) {
    check_run(whole, *all, named);
  }
}

void check_matrices(const Log& log, const Value& expected) {
  const bool p2p = log.kind == LogKind::p2p_test;
  CHECK(log.gpu_count == expected.at("gpu_count").as_number());
  CHECK(log.matrices.size() ==
        expected.at(p2p ? "value_matrices" : "tests_with_results").as_number());
  CHECK(log.warnings.messages().empty());
  if (p2p) {
    const Value access = log.peer_access.empty() ? Value() : Value(bool(log.peer_access[0][1]));
    CHECK(to_json(access) == to_json(expected.at("peer_access")));
  } else {
    CHECK(log.waived.size() == expected.at("waived").as_number());
    CHECK(log.hosts == (expected.find("hosts") != nullptr ? expected.at("hosts").as_number() : 1));
  }
  for (const Value& cell : expected.at("cells").items()) {
    const auto matrix = std::find_if(
        log.matrices.begin(), log.matrices.end(),
        [&](const Matrix& m) { return m.name == cell.at(p2p ? "matrix" : "test").as_text(); });
    REQUIRE(matrix != log.matrices.end());
    CHECK(to_json(matrix->values.at(cell.at("row").as_count(0, 99))
                      .at(cell.at("col").as_count(0, 99))) == to_json(cell.at("value")));
  }
}

TEST_CASE("real logs give their known answers" *
          doctest::skip(!is_folder(testing::source_path("../shared/samples")))) {
  const std::string folder = testing::source_path("../shared/samples/");
  const Value answers = parse_json(read_text_file(folder + "expected.json"), "expected.json");
  for (const Value::Entry& entry : answers.entries()) {
    INFO(entry.key);
    if (entry.key.starts_with("nccl-tests/")) {
      check_runs(load_log(folder + entry.key), entry.value.at("expected"));
    } else if (entry.key.starts_with("p2p-test/") || entry.key.starts_with("nvbandwidth/")) {
      check_matrices(load_log(folder + entry.key), entry.value.at("expected"));
    }
  }
  std::vector<double> rates;
  for (const CopyTest& test : load_log(folder + "nvbandwidth/h100-8gpu-v0.4.txt").copies) {
    rates.push_back(in_gb_s(*test.flows.at(0).rate));
  }
  CHECK(rates.size() == 56);
  CHECK(mean(rates) == within(1e-4, 371.17));
}

}  // namespace
}  // namespace fabricast
