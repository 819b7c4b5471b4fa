// Whole `fabricast` processes at a usual size and at ten times that, with their peak memory.
#include <cstdint>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/dev/bench/process.hpp"
#include "tools/dev/bench/workloads.hpp"

namespace fabricast::bench {
namespace {

/// `files` follow the words of `arguments`.
void run(benchmark::State& state, const std::string& arguments,
         const std::vector<std::string>& files = {}) {
  std::vector<std::string> command{FABRICAST_PROGRAM};
  for (const std::string_view word : words(arguments)) {
    command.emplace_back(word);
  }
  command.insert(command.end(), files.begin(), files.end());
  for ([[maybe_unused]] const auto round : state) {
    const ProcessCost cost = run_process(command);
    state.SetIterationTime(in_seconds(cost.wall));
    state.counters["cpu_ms"] = in_ms(cost.cpu);
    state.counters["peak_MiB"] = cost.peak_memory / mib(1);
  }
}

void run_on_servers(benchmark::State& state, const std::string& arguments) {
  run(state, fmt::format("{} --fabric hgx-h100 --set cluster.nodes={}", arguments, state.range(0)));
}

void growth_all_reduce(benchmark::State& state) {
  run_on_servers(state, "collective --op all_reduce --sizes 1G");
}

void growth_all_gather(benchmark::State& state) {
  run_on_servers(state, "collective --op all_gather --sizes 1G");
}

void growth_all_to_all(benchmark::State& state) {
  run_on_servers(state, "collective --op all_to_all --sizes 1G");
}

void growth_train(benchmark::State& state) {
  run_on_servers(state, fmt::format("train --model llama-3.1-70b --strategy fsdp --sequence 4096 "
                                    "--batch-tokens {}",
                                    state.range(0) * 8 * 4096));
}

void growth_message_gib(benchmark::State& state) {
  run(state,
      fmt::format("collective --fabric gb200-nvl72 --op all_reduce --sizes {}G", state.range(0)));
}

void growth_requests(benchmark::State& state) {
  run(state, fmt::format("predict --fabric dual-switch-144 --model llama-3.1-70b --input 1000 "
                         "--output 500 --concurrency 64 --set serving.requests={}",
                         state.range(0)));
}

/// Made-up conversations that share a prefix among their turns, at ten requests a second.
void growth_logged_requests(benchmark::State& state) {
  std::string log = "arrival_s,input,output,prefix,prefix_tokens\n";
  for (std::int64_t row = 0; row < state.range(0); ++row) {
    log += fmt::format("{}.{},{},{},chat{},600\n", row / 10, row % 10, 700 + row * 7919 % 2000,
                       20 + row * 104729 % 500, row / 5);
  }
  run(state, "predict --fabric hgx-h100 --model qwen3-32b --tp 2 --replicas 4 --requests",
      {scratch_file("requests.csv", log)});
}

void growth_schedule_steps(benchmark::State& state) {
  const std::string schedule =
      scratch_file("growth.csv", ring_schedule(256, static_cast<int>(state.range(0))));
  run(state, "replay --summary --fabric",
      {scratch_file("growth.toml", leaf_fabric(256, 256)), schedule});
}

/// In the layout of nccl-tests, with made-up times, and mostly NCCL's debug lines as real logs are.
std::string nccl_log(std::int64_t runs) {
  std::string log;
  for (std::int64_t done = 0; done < runs; ++done) {
    log += "# nThread 1 nGpus 8 minBytes 8 maxBytes 1073741824 step: 2(factor)\n# Using devices\n";
    for (int rank = 0; rank < 8; ++rank) {
      log +=
          fmt::format("#  Rank {0} Group 0 Pid 1 on host device {0} [0x1{0}] NVIDIA L40S\n", rank);
    }
    for (int line = 0; line < 160; ++line) {
      log += fmt::format("host:1:1 [0] NCCL INFO Channel {:02}/0 : 0[0] -> 1[1] via P2P/IPC\n",
                         line % 16);
    }
    log +=
        "#  out-of-place  in-place\n"
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
        "# (B) (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)\n";
    for (std::int64_t size = 8; size <= 1 << 30; size *= 2) {
      const double time_us = 20 + static_cast<double>(size) / 2e4;
      const double algbw = static_cast<double>(size) / time_us / 1e3;
      log +=
          fmt::format("{0} {1} float sum -1 {2:.2f} {3:.2f} {4:.2f} 0 {2:.2f} {3:.2f} {4:.2f} 0\n",
                      size, size / 4, time_us, algbw, algbw * 1.75);
    }
    log += "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 10\n";
  }
  return log;
}

void growth_log_runs(benchmark::State& state) {
  const std::string log = scratch_file("growth.log", nccl_log(state.range(0)));
  run(state, "inspect", {log});
}

/// Every wiring of eight GPUs and two switch chips in every layout, with so many token budgets,
/// of which 0 is the stock one. Each makes 850 combinations.
void growth_plan_settings(benchmark::State& state) {
  std::string budgets;
  for (std::int64_t index = 0; index < state.range(0); ++index) {
    budgets += fmt::format("{}, ", 1024 * index);
  }
  const std::string plan = scratch_file("plan.toml", fmt::format(R"(
model = "qwen3-32b"
workload = {{ input = 2000, output = 250 }}
limits = {{ ttft = "2 s", tpot = "30 ms" }}
tune = {{ p2p_level = true, max_batch_tokens = [{}] }}
prices = {{ rtx-pro-6000-server = 11000, epyc-turin = 5000, pex89144 = 2500, scorpio-x-320 = 12000 }}
[design]
gpus = 8
gpu = "rtx-pro-6000-server"
cpu = "epyc-turin"
switch = ["pex89144", "scorpio-x-320"]
chassis_price = 22000
)",
                                                                 budgets));
  run(state, "plan --threads 2", {plan});
}

#define GROWTH(name, usual, tenfold) \
  BENCHMARK(name)->Arg(usual)->Arg(tenfold)->UseManualTime()->Unit(benchmark::kMillisecond)

GROWTH(growth_all_reduce, 13, 130)->Arg(2048);
GROWTH(growth_all_gather, 13, 130);
GROWTH(growth_all_to_all, 26, 256);
GROWTH(growth_train, 13, 130);
GROWTH(growth_message_gib, 1, 10);
GROWTH(growth_requests, 640, 6400);
GROWTH(growth_logged_requests, 100'000, 1'000'000);
GROWTH(growth_plan_settings, 1, 12);
GROWTH(growth_schedule_steps, 510, 5100);
GROWTH(growth_log_runs, 100, 1000);

}  // namespace
}  // namespace fabricast::bench
