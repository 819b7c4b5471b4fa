#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <variant>
#include <vector>

// The things that the probe can measure. GPUs are numbered in the order of their bus ids.
namespace fabricast::probe {

using Microseconds = std::chrono::duration<double, std::micro>;
using Environment = std::map<std::string, std::string>;

/// In place of a GPU.
inline constexpr int host = -1;

struct Flow {
  int src = 0;
  int dst = 0;
  /// The GPU whose NUMA node holds the memory, if an end is `host`.
  int host_near = 0;

  [[nodiscard]] bool between_gpus() const { return src != host && dst != host; }
};

/// Flows that start together. The sending GPU moves the bytes, and fetches those from the host.
struct Copy {
  std::vector<Flow> flows;
  /// A multiple of 16.
  std::size_t bytes = 0;
  /// How often each flow sends them in one timed round.
  int copies = 1;
  bool by_kernel = false;
  /// Without it the driver stages copies between GPUs in host memory.
  bool p2p = true;
};

/// Tiny copies queued back to back, as in p2pBandwidthLatencyTest.
struct CopyLatency {
  int src = 0;
  int dst = 0;
  bool p2p = true;
};

/// Loads by `dst` from the memory of `src`, each waiting for the one before.
struct ReadLatency {
  int src = 0;
  int dst = 0;
};

struct LocalCopy {
  int gpu = 0;
  std::size_t bytes = 0;
};

/// [m, k] x [k, n] in 16-bit floats.
struct Gemm {
  int gpu = 0;
  int m = 0;
  int n = 0;
  int k = 0;
};

enum class Operation {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,
  send_recv
};
const char* name_of(Operation operation);

/// On floats, out of place, with a thread for each of the first `ranks` GPUs and rank 0 as root.
struct Collective {
  Operation operation = Operation::all_reduce;
  int ranks = 0;
  /// The whole buffer, as in nccl-tests' size column. A multiple of 4 bytes for each rank.
  std::size_t bytes = 0;
  /// Replayed from a CUDA graph, as serving engines do.
  bool graph = false;
};

struct Test {
  /// Tests of one series differ only in their GPUs or size.
  std::string series;
  std::variant<Copy, CopyLatency, ReadLatency, LocalCopy, Gemm, Collective> what;
  /// Set before NCCL starts, which reads it once in a process.
  Environment environment;
};

/// What the test relies on, and shares its faults with: "NCCL", "P2P", or else its series.
std::string feature_of(const Test& test);

/// A stretch of a rank's output that must equal the sum of some ranks' inputs.
struct ExpectedBlock {
  /// In elements.
  std::size_t output_offset = 0;
  std::size_t input_offset = 0;
  std::size_t count = 0;
  int first_rank = 0;
  int ranks = 1;
};
std::vector<ExpectedBlock> expected_output(const Collective& collective, int rank);

}  // namespace fabricast::probe
