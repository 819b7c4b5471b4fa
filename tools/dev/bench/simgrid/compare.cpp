// Gives the same schedules to `fabricast replay` and to SimGrid, and times both whole processes.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/dev/bench/process.hpp"
#include "tools/dev/bench/workloads.hpp"
#include "tools/render/text_table.hpp"

namespace fabricast::bench {
namespace {

constexpr int rounds = 10;
constexpr double tolerance = 1e-9;

struct Workload {
  std::string name;
  std::string schedule_file;
  int ranks = 0;
  int ranks_per_leaf = 0;
};

void keep_faster(ProcessCost& best, ProcessCost run) {
  if (best.output.empty() || run.wall < best.wall) {
    best = std::move(run);
  }
}

double finish_us(const ProcessCost& run) { return to_number(words(run.output).back()).value_or(0); }

/// Whether both finish at the same time.
bool compare(const Workload& workload, TextTable& table) {
  const std::string fabric =
      scratch_file(workload.name + ".toml", leaf_fabric(workload.ranks, workload.ranks_per_leaf));
  ProcessCost ours;
  ProcessCost theirs;
  for (int round = 0; round < rounds; ++round) {
    // SimGrid is given whichever of its two update methods is faster.
    for (const std::string method : {"Lazy", "Full"}) {
      keep_faster(ours, run_process({FABRICAST_PROGRAM, "replay", workload.schedule_file,
                                     "--fabric", fabric, "--summary", "--format", "csv"}));
      keep_faster(
          theirs,
          run_process({SIMGRID_PROGRAM, workload.schedule_file, std::to_string(workload.ranks),
                       std::to_string(workload.ranks_per_leaf), "--log=root.thresh:warning",
                       "--cfg=network/model:CM02", "--cfg=network/crosstraffic:0",
                       "--cfg=network/TCP-gamma:0", "--cfg=surf/precision:1e-15",
                       "--cfg=network/optim:" + method}));
    }
  }
  for (const ProcessCost* run : {&theirs, &ours}) {
    table.add_row({workload.name, run == &ours ? "fabricast" : "SimGrid",
                   fmt::format("{:.6f}", finish_us(*run)), to_text(run->wall), to_text(run->cpu),
                   to_text(run->peak_memory), fmt::format("{:.1f}", theirs.wall / run->wall),
                   fmt::format("{:.1f}", theirs.cpu / run->cpu)});
  }
  return std::abs(finish_us(ours) / finish_us(theirs) - 1) <= tolerance;
}

int compare_all() {
  TextTable table(
      {"workload", "simulator", "finish (us)", "wall", "CPU", "memory", "wall ratio", "CPU ratio"});
  const bool rings_agree =
      compare({"ring", scratch_file("ring.csv", ring_schedule(256, 510)), 256, 256}, table);
  const bool exchanges_agree = compare(
      {"all-to-all", scratch_file("all-to-all.csv", all_to_all_schedule(64)), 64, 8}, table);
  const bool agree = rings_agree && exchanges_agree;
  fmt::print("{}\nEach row is the fastest of {} runs. The finish times {} within {}.\n",
             table.render(), 2 * rounds, agree ? "agree" : "DO NOT agree", tolerance);
  return agree ? 0 : 1;
}

}  // namespace
}  // namespace fabricast::bench

int main() {
  try {
    return fabricast::bench::compare_all();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
