#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "calibrate/logs/nccl/environment.hpp"
#include "calibrate/logs/nccl/run_builder.hpp"
#include "calibrate/logs/probe_output/report.hpp"
#include "calibrate/logs/readers.hpp"

namespace fabricast {
namespace {

Duration time_of(const Value& result) {
  return microseconds(result.at("time_us").as_number(1e-6, 1e12));
}
Bytes size_of(const Value& result) { return bytes(result.at("bytes").as_number(1, 1e15)); }

bool is_corrupt(const Value& result) {
  const Value& verified = result.at("verified");
  return !verified.is(Value::Kind::null) && !verified.as_bool();
}

class ResultsReader {
 public:
  ResultsReader(const Value& report, Log& log)
      : report_(report), machine_(report.at("machine")), log_(log) {}

  void read() {
    read_machine();
    for (const Value& result : report_.at("results").items()) {
      read_result(result);
    }
    if (!report_.at("complete").as_bool()) {
      log_.warnings.add(log_.file + ": the probe was stopped before it had run every test");
    }
  }

 private:
  void read_machine() {
    log_.simulated = machine_.at("simulated").as_bool();
    log_.warnings.add(probed_machine_warnings(machine_, log_.file));
    log_.peer_access = probed_peer_access(machine_);
    for (const Value& gpu : machine_.at("gpus").items()) {
      for (const ProbedHop& hop : hops_to(gpu)) {
        auto link = std::find_if(
            log_.links.begin(), log_.links.end(),
            [&](const ObservedLink& known) { return known.bus_id == hop.link.bus_id; });
        if (link == log_.links.end()) {
          link = log_.links.insert(link, hop.link);
        }
        link->gpus.push_back(log_.gpu_count);
      }
      log_.gpu_names.push_back(gpu.at("name").as_text());
      ++log_.gpu_count;
    }
  }

  [[nodiscard]] int gpu_at(const Value& result, std::string_view key) const {
    return result.at(key).as_count(0, log_.gpu_count - 1);
  }

  [[nodiscard]] int end_at(const Value& result, std::string_view key) const {
    return result.at(key).as_number() == host_end ? host_end : gpu_at(result, key);
  }

  /// A newer probe may add kinds of tests.
  void read_result(const Value& result) {
    const std::string test = lower_case(trim(result.at("test").as_text()));
    const std::string series = result.at("series").as_text();
    if (test == "failure") {
      log_.failures.push_back(fmt::format("{}: {}", series, result.at("cause").as_text()));
    } else if (test == "copy") {
      read_copy(result, series);
    } else if (test == "copy_latency" || test == "read_latency") {
      read_latency(result, series, test == "read_latency");
    } else if (test == "local_copy") {
      const MemoryTest memory{gpu_at(result, "gpu"), 2 * size_of(result) / time_of(result)};
      log_.memory.push_back(memory);
      show(series, "GB/s", host_end, memory.gpu, in_gb_s(memory.rate));
    } else if (test == "gemm") {
      read_gemm(result);
    } else if (test == "collective") {
      read_collective(result, series);
    } else {
      log_.warnings.add(
          fmt::format("{}: passing over the unknown test {}", log_.file, in_quotes(test)));
    }
  }

  void read_copy(const Value& result, const std::string& series) {
    CopyTest test{.name = series,
                  .by_kernel = result.at("by_kernel").as_bool(),
                  .p2p = result.at("p2p").as_bool(),
                  .corrupt = is_corrupt(result)};
    Rate total;
    for (const Value& entry : result.at("flows").items()) {
      CopyFlow flow{end_at(entry, "src"), end_at(entry, "dst"), size_of(entry),
                    size_of(entry) / time_of(entry)};
      if (flow.src == flow.dst) {
        entry.fail("a flow's src and dst must differ");
      }
      flow.host_near = std::min(flow.src, flow.dst) == host_end ? gpu_at(entry, "host_near") : 0;
      total += *flow.rate;
      test.flows.push_back(flow);
    }
    if (test.flows.empty()) {
      result.fail("a copy needs at least one flow");
    }
    const CopyFlow& first = test.flows.front();
    test.pulled = first.src == host_end;
    const bool one_pair =
        test.flows.size() == 1 || (test.flows.size() == 2 && test.flows[1].dst == first.src &&
                                   test.flows[1].src == first.dst);
    if (one_pair) {
      show(series, "GB/s", first.src, first.dst, in_gb_s(total));
    }
    if (test.corrupt && log_.warnings.messages().size() < most_log_warnings) {
      log_.warnings.add(fmt::format(
          "{}: the test {} delivered wrong bytes, so the machine is faulty", log_.file, series));
    }
    log_.copies.push_back(std::move(test));
  }

  void read_latency(const Value& result, const std::string& series, bool reads) {
    const LatencyTest test{
        .method = reads ? LatencyTest::Method::read : LatencyTest::Method::queued_copy,
        .src = end_at(result, "src"),
        .dst = gpu_at(result, "dst"),
        .p2p = reads || result.at("p2p").as_bool(),
        .time = time_of(result)};
    if (test.src == test.dst) {
      result.fail("a latency's src and dst must differ");
    }
    show(series, "us", test.src, test.dst, in_us(test.time));
    log_.latencies.push_back(test);
  }

  void read_gemm(const Value& result) {
    const auto side = [&](std::string_view key) { return result.at(key).as_count(1, 1 << 24); };
    const GemmTest test{gpu_at(result, "gpu"), side("m"), side("n"), side("k"), time_of(result)};
    show(fmt::format("gemm_{}x{}x{}", test.m, test.n, test.k), "TFLOP/s", host_end, test.gpu,
         in_tflops(flops(2.0 * test.m * test.n * test.k) / test.time));
    log_.gemms.push_back(test);
  }

  [[nodiscard]] CollectiveRun start_run(const Value& result) const {
    const Value& operation = result.at("op");
    const Value& launch = result.at("launch");
    CollectiveRun run{.place = result.place(),
                      .operation = operation_names.parse(operation.as_text(), operation.place()),
                      .ranks = result.at("ranks").as_count(1, log_.gpu_count)};
    run.gpus = first_gpus(run.ranks);
    run.settings.version = nccl_version_from_code(machine_.at("nccl").as_count(0, 999'999));
    run.settings.launch = launch_names.parse(launch.as_text(), launch.place());
    run.environment = probed_variables(report_, &result);
    apply_environment(run);
    // The probe watches NCCL choose transports once, for all GPUs and with nothing forced.
    if (run.ranks == log_.gpu_count && result.find("environment") == nullptr) {
      for (const Value& transport : report_.at("nccl").at("transports").items()) {
        run.transports.push_back(transport.as_text());
      }
    }
    return run;
  }

  void read_collective(const Value& result, const std::string& series) {
    const auto [at, is_new] = run_of_series_.emplace(series, log_.runs.size());
    if (is_new) {
      log_.runs.push_back(start_run(result));
    }
    CollectiveRun& run = log_.runs[at->second];
    run.rows.push_back(
        {.size = size_of(result), .time = time_of(result), .printed_time = time_of(result)});
    run.validation_failed |= is_corrupt(result);
  }

  /// Puts a figure into its series' matrix. Host memory takes the only row, whichever end it is.
  void show(const std::string& name, const std::string& unit, int src, int dst, double figure) {
    const bool with_host = std::min(src, dst) == host_end;
    const auto [at, is_new] =
        matrix_of_name_.emplace(std::pair(name, with_host), log_.matrices.size());
    if (is_new) {
      log_.matrices.push_back({name, unit, {}});
      log_.matrices.back().values.assign(with_host ? 1 : log_.gpu_count,
                                         std::vector<std::optional<double>>(log_.gpu_count));
      check_size(log_);
    }
    log_.matrices[at->second].values[with_host ? 0 : src][with_host ? std::max(src, dst) : dst] =
        figure;
  }

  const Value& report_;
  const Value& machine_;
  Log& log_;
  std::map<std::string, std::size_t> run_of_series_;
  std::map<std::pair<std::string, bool>, std::size_t> matrix_of_name_;
};

}  // namespace

void read_probe_output(std::string_view text, Log& log) {
  const Value report = parse_probe_report(text, log.file);
  ResultsReader(report, log).read();
}

}  // namespace fabricast
