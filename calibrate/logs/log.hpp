#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "collectives/operation.hpp"
#include "topologies/spec/collective_settings.hpp"

// What benchmarks measured, in the same terms whichever tool measured it.
namespace fabricast {

enum class LogKind {
  nccl_tests,
  p2p_test,
  nvbandwidth,
  collectives_table,
  probe,
  vllm_console,
  vllm_json,
  sglang_console,
  sglang_jsonl,
  trtllm_bench,
  aiperf_table,
  aiperf_json
};
inline constexpr EnumNames<LogKind, 12> log_kind_names{
    "kind",
    {"nccl-tests", "p2p-test", "nvbandwidth", "collectives-csv", "probe", "vllm-console",
     "vllm-json", "sglang-console", "sglang-jsonl", "trtllm-bench", "aiperf-table", "aiperf-json"}};

struct CollectiveRow {
  /// nccl-tests' size column, which it rounds down to zero for tiny messages. Fit no such row.
  Bytes size;
  /// Out of place. More exact than `printed_time` where the log keeps only two digits of that.
  Duration time;
  Duration printed_time;
  /// How many values were wrong. Empty if nobody counted.
  std::optional<double> wrong;
};

/// One sweep over sizes.
struct CollectiveRun {
  /// "file:line" of its start.
  std::string place;
  /// Empty if the log does not name it.
  std::optional<Operation> operation;
  /// What the log calls an operation that is not modelled, such as "hypercube".
  std::string other_operation;
  /// For an unnamed run, the operations that its columns, its command line and its file's name
  /// leave possible.
  std::vector<Operation> candidates;
  /// Of one communicator; zero if the log does not say.
  int ranks = 0;
  /// Communicators that ran at once.
  int groups = 1;
  int hosts = 1;
  /// Device numbers in rank order, if there is one host and each rank shows its own. Else empty.
  GpuList gpus;
  /// Their PCI buses, likewise, if each rank shows one.
  std::vector<int> buses;
  /// The host's numbers for the devices, where NCCL's INFO lines show them.
  std::map<int, int> host_numbers;
  /// NCCL's version, the launch mode, and what the environment forced, as far as the log shows.
  CollectiveSettings settings;
  /// The variables that the log shows: NCCL's, RCCL's, and those that choose the visible GPUs.
  std::map<std::string, std::string> environment;
  /// Those of "P2P", "SHM" and "NET" that NCCL's INFO lines show in use.
  std::vector<std::string> transports;
  /// What they call the network between hosts, such as "IB" or "Socket".
  std::string network;
  /// Whether they say that no RDMA adapter was found.
  bool lacks_rdma = false;
  /// Options, such as "-m 8", that change what a launch costs, and those that change the kernels.
  std::set<std::string> launch_options;
  std::set<std::string> kernel_options;
  bool validation_failed = false;
  /// False for a run that stopped early.
  bool complete = true;
  /// The times are those of launching the collective (`--cputime`), and say nothing about links.
  bool launch_only = false;
  std::vector<CollectiveRow> rows;
};

/// In place of a GPU at one end of a flow.
inline constexpr int host_end = -1;

/// Bytes go from `src` to `dst`, whichever end moves them.
struct CopyFlow {
  int src = 0;
  int dst = 0;
  Bytes size;
  /// `size` over the time from the test's start to this flow's end. Empty for a flow that only
  /// loads the links.
  std::optional<Rate> rate;
  /// The GPU whose NUMA node holds the host memory, if an end is `host_end`.
  int host_near = 0;
};

/// Flows that start together.
struct CopyTest {
  /// The matrix or the probe's test that it comes from.
  std::string name;
  /// By the GPU's cores, as NCCL moves data, instead of a copy engine.
  bool by_kernel = false;
  /// The receiver reads, instead of the sender writing.
  bool pulled = false;
  /// False where copies between GPUs went through host memory, whether asked to or not. Empty if
  /// P2P was asked for and the log does not show that it was granted.
  std::optional<bool> p2p = true;
  /// The bytes did not arrive as sent.
  bool corrupt = false;
  std::vector<CopyFlow> flows;
};

struct LatencyTest {
  /// `queued_copy` is the mean of tiny copies queued back to back, as p2pBandwidthLatencyTest
  /// reports it. `read` is the round trip of a load by the GPU `dst` from the memory of `src`.
  enum class Method { queued_copy, read };
  Method method = Method::queued_copy;
  /// `host_end` is the memory nearest to `dst`.
  int src = 0;
  int dst = 0;
  /// As in CopyTest.
  std::optional<bool> p2p = true;
  Duration time;
};

/// A copy within one GPU.
struct MemoryTest {
  int gpu = 0;
  /// Bytes read plus bytes written, as datasheets count.
  Rate rate;
};

/// An m x k matrix times a k x n one, in 16-bit floats.
struct GemmTest {
  int gpu = 0;
  int m = 0;
  int n = 0;
  int k = 0;
  Duration time;
};

/// A PCIe link between a GPU and the CPU, as the probe saw it under load.
struct ObservedLink {
  /// The device at its lower end.
  std::string bus_id;
  /// The GPUs at or below it.
  GpuList gpus;
  /// A GPU's own link, rather than a switch's uplink.
  bool to_gpu = false;
  /// The state it trained to, and the best that both its ends support. Zero if unknown.
  int generation = 0;
  int lanes = 0;
  int capable_generation = 0;
  int capable_lanes = 0;
  /// Whether the switch port above it redirects peer traffic to the CPU. Only root can see this.
  std::optional<bool> acs;
};

/// One run of a serving benchmark. Latencies are means.
struct ServingRun {
  std::string place;
  double output_tok_s = 0;
  std::optional<Duration> ttft;
  std::optional<Duration> tpot;
  /// Those that succeeded.
  int requests = 0;
  double mean_input = 0;
  double mean_output = 0;
  /// The client's limits, and not what it reached.
  std::optional<int> concurrency;
  std::optional<double> requests_per_s;
  std::optional<double> acceptance_length;
  /// What the file says of the server, as `predict`'s flags and as [serving] keys.
  std::map<std::string, std::string> flags;
  std::map<std::string, std::string> settings;
};

/// A table laid out as its tool printed it, for people. Fits use the tests made from it.
struct Matrix {
  std::string name;
  std::string unit;
  std::vector<std::vector<std::optional<double>>> values;
};

struct Log {
  LogKind kind = LogKind::nccl_tests;
  std::string file;
  /// Zero if the log does not say.
  int gpu_count = 0;
  int hosts = 1;
  /// As the driver calls them; empty if the log does not say.
  std::vector<std::string> gpu_names;
  /// Such as "CUDA_VISIBLE_DEVICES=4,5", if the copies ran under that. A run has its own.
  std::string visible_devices;
  /// By source, then destination; empty if the log does not say.
  std::vector<std::vector<bool>> peer_access;
  std::vector<CollectiveRun> runs;
  std::vector<ServingRun> served;
  std::vector<CopyTest> copies;
  std::vector<LatencyTest> latencies;
  std::vector<MemoryTest> memory;
  std::vector<GemmTest> gemms;
  std::vector<ObservedLink> links;
  std::vector<Matrix> matrices;
  /// Tests that the tool skipped.
  std::vector<std::string> waived;
  /// Tests that failed or hung, each as "name: cause".
  std::vector<std::string> failures;
  /// Made by a simulated device, and so no measurement.
  bool simulated = false;
  Warnings warnings;
};

/// From the content alone. Empty if `text` is none of these.
std::optional<LogKind> detect_log_kind(std::string_view text);

/// Throws an InputError that says what was expected if `text` is of no known kind or holds no
/// measurement.
Log read_log(std::string_view text, const std::string& file);
Log load_log(const std::string& path);

/// The type that a lower-case name such as "fp8_e5m2" or "qwen3-32b-awq" mentions; else empty.
std::string data_type_in(std::string_view name);

}  // namespace fabricast
