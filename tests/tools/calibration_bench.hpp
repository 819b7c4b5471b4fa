#pragma once

#include <fmt/core.h>

#include "base/json.hpp"
#include "tests/support/files.hpp"
#include "tests/tools/run_cli.hpp"

// A simulated machine to calibrate, and its logs.
namespace fabricast::testing {

inline const std::string four_gpus = R"(gpu = "rtx-pro-6000-server"
[[cpu]]
name = "cpu0"
model = "epyc-turin"
[[switch]]
name = "sw0"
model = "pex89144"
parent = "cpu0"
gpus = "0-3"
)";

struct LogStyle {
  std::string operation = "all_reduce";
  bool named = true;
  /// Times are this much longer than simulated.
  double factor = 1;
  std::string preamble;
  /// Rows of this size and above hold wrong values.
  double wrong_from = 1e99;
  double algbw_factor = 1;
  double delay_us = 0;
};

/// What nccl-tests would print on four GPUs of `fabric`, with a process for each.
inline std::string nccl_log(const std::string& fabric, const LogStyle& style = {}) {
  std::string log = style.preamble;
  if (style.named) {
    log += fmt::format("# Collective test starting: {}_perf\n", style.operation);
  }
  log += "# nThread 1 nGpus 1 minBytes 1024 maxBytes 268435456 step: 4(factor) warmup iters: 5\n";
  for (int rank = 0; rank < 4; ++rank) {
    log += fmt::format("#  Rank  {0} Group  0 Pid 10{0} on host device  {0} [0x0{0}] GPU\n", rank);
  }
  log +=
      "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw #wrong\n";
  const Value run = run_json({"collective", "--fabric", fabric, "--gpus", "0-3", "--op",
                              style.operation, "--sizes", "1K,4K,16K,64K,256K,1M,4M,16M,64M,256M"});
  for (const Value& row : run.at("results").items()) {
    const double size = row.at("bytes").as_number();
    const std::string half = fmt::format(
        "{:.2f} {:.2f} {:.2f} {}", row.at("time_us").as_number() * style.factor + style.delay_us,
        row.at("algbw_gb_s").as_number() / style.factor * style.algbw_factor,
        row.at("busbw_gb_s").as_number() / style.factor, size >= style.wrong_from ? 7 : 0);
    log += fmt::format("{:.0f} {:.0f} float sum -1 {} {}\n", size, size / 4, half, half);
  }
  return log;
}

/// A folder with a healthy four-GPU fabric.
struct Bench {
  TempFolder folder;
  std::string fabric = folder.write("server.toml", four_gpus);
  std::string output = folder.path("calibrated.toml");

  [[nodiscard]] std::string variant(const std::string& tables) const {
    return folder.write("variant.toml", four_gpus + tables);
  }
  [[nodiscard]] std::vector<std::string> command(const std::string& log) const {
    return {"calibrate", folder.write("run.log", log), "--fabric", fabric, "-o", output};
  }
  [[nodiscard]] Value calibrate(const std::string& log) const { return run_json(command(log)); }
};

inline double large_all_reduce_us(std::vector<std::string> fabric_flags) {
  fabric_flags.insert(fabric_flags.begin(),
                      {"collective", "--op", "all_reduce", "--sizes", "256M"});
  return run_json(fabric_flags).at("results").items().front().at("time_us").as_number();
}

inline std::string faults_of(const Value& result) { return to_json(result.at("faults")); }

}  // namespace fabricast::testing
