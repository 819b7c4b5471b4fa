#include "plan.hpp"

#include <algorithm>
#include <utility>

namespace fabricast::probe {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;
/// Several copies in a round keep the cost of starting it below 1% on NVLink.
constexpr int copies_in_a_round = 4;

std::vector<Flow> both_ways(std::vector<Flow> flows) {
  const std::size_t count = flows.size();
  flows.reserve(2 * count);
  for (std::size_t i = 0; i < count; ++i) {
    flows.push_back({flows[i].dst, flows[i].src, flows[i].host_near});
  }
  return flows;
}

class Planner {
 public:
  Planner(const Layout& layout, bool quick) : layout_(layout), gpus_(layout.gpus), quick_(quick) {}

  std::vector<Test> tests() && {
    add_single_gpus();
    add_shared_host_links();
    if (gpus_ > 1) {
      add_pairs(true);
      add_shifts();
      add_pairs(false);
      add_default_collectives();
      add_forced_collectives();
    }
    return std::move(tests_);
  }

 private:
  /// The largest power of two up to `wanted` that leaves most of each GPU's memory free.
  [[nodiscard]] std::size_t fitting(std::size_t wanted) const {
    while (wanted > mib && wanted > layout_.smallest_memory / 16) {
      wanted /= 2;
    }
    return wanted;
  }

  [[nodiscard]] bool has_p2p(const std::vector<Flow>& flows) const {
    return std::all_of(flows.begin(), flows.end(), [&](const Flow& flow) {
      return !flow.between_gpus() || layout_.peers.at(flow.src)[flow.dst];
    });
  }

  void add(const std::string& series, decltype(Test::what) what, Environment environment = {}) {
    tests_.push_back({series, std::move(what), std::move(environment)});
  }

  void add_copy(const std::string& series, std::vector<Flow> flows, bool by_kernel, bool p2p) {
    const std::size_t bytes = fitting(quick_ ? 64 * mib : 256 * mib);
    const char* const mover = by_kernel ? "_kernel" : "_engine";
    add(series + (p2p ? mover : "_staged"),
        Copy{std::move(flows), bytes, copies_in_a_round, by_kernel, p2p});
  }

  /// By copy engine and by kernel, if the flows have peer access.
  void add_direct_copies(const std::string& series, const std::vector<Flow>& flows) {
    if (has_p2p(flows)) {
      add_copy(series, flows, false, true);
      add_copy(series, flows, true, true);
    }
  }

  void add_single_gpus() {
    for (int gpu = 0; gpu < gpus_; ++gpu) {
      add("memory", LocalCopy{gpu, fitting(1024 * mib)});
      add("gemm", Gemm{gpu, 8192, 8192, 8192});
      add_direct_copies("to_host", {{gpu, host, gpu}});
      add_direct_copies("from_host", {{host, gpu, gpu}});
      add_direct_copies("host_both_ways", both_ways({{gpu, host, gpu}}));
      add("host_read_latency", ReadLatency{host, gpu});
    }
    // From decode to prefill. The weights are larger than any cache.
    for (const int tokens : {16, 128, 1024}) {
      add("gemm", Gemm{0, tokens, 16384, 8192});
    }
  }

  /// The first GPU on another NUMA node, half the machine away if possible.
  [[nodiscard]] std::optional<int> far_from(int gpu) const {
    for (int step = 0; step < gpus_; ++step) {
      const int other = (gpu + gpus_ / 2 + step) % gpus_;
      if (layout_.numa_node.at(other) != layout_.numa_node.at(gpu)) {
        return other;
      }
    }
    return std::nullopt;
  }

  /// Flows to host memory show uplinks and socket links, even where GPUs have NVLink or no P2P.
  void add_shared_host_links() {
    std::vector<Flow> up;
    std::vector<Flow> down;
    std::vector<Flow> across;
    for (int gpu = 0; gpu < gpus_ && gpus_ > 1; ++gpu) {
      up.push_back({gpu, host, gpu});
      down.push_back({host, gpu, gpu});
      if (gpu > 0) {
        add_copy("neighbours_to_host", {up[gpu - 1], up[gpu]}, false, true);
      }
      if (const auto far = far_from(gpu)) {
        across.push_back({gpu, host, *far});
        add_copy("to_far_host", {across.back()}, false, true);
      }
    }
    for (const auto& [series, flows] :
         {std::pair{"all_to_host", up}, {"all_from_host", down}, {"all_to_far_host", across}}) {
      if (!flows.empty()) {
        add_copy(series, flows, false, true);
      }
    }
  }

  void add_pair(int src, int dst, bool p2p) {
    const std::vector<Flow> one_way{{src, dst}};
    if (!p2p) {
      add_copy("peer", one_way, false, false);
      if (src < dst) {
        add_copy("peer_both_ways", both_ways(one_way), false, false);
      }
      add("staged_latency", CopyLatency{src, dst, false});
    } else if (has_p2p(both_ways(one_way))) {
      add_direct_copies("peer", one_way);
      if (src < dst) {
        add_direct_copies("peer_both_ways", both_ways(one_way));
      }
      add("peer_latency", CopyLatency{src, dst, true});
      add("peer_read_latency", ReadLatency{src, dst});
    }
  }

  /// A quick run takes the first GPU with each other, and each GPU with the next.
  void add_pairs(bool p2p) {
    for (int src = 0; src < gpus_; ++src) {
      for (int dst = 0; dst < gpus_; ++dst) {
        if (src != dst && (!quick_ || src == 0 || dst == (src + 1) % gpus_)) {
          add_pair(src, dst, p2p);
        }
      }
    }
  }

  /// Many pairs at once show what they share: a ring, and growing numbers across the middle.
  void add_shifts() {
    const auto add_together = [&](const std::string& series, const std::vector<Flow>& flows) {
      const bool p2p = has_p2p(flows);
      add_copy(series, flows, p2p, p2p);
    };
    std::vector<Flow> across;
    for (int gpu = 0; gpu < gpus_ / 2; ++gpu) {
      across.push_back({gpu, gpu + gpus_ / 2});
      if (gpu > 0) {
        add_together("across", across);
      }
    }
    for (int shift = 1; shift <= gpus_ / 2 && gpus_ > 2; ++shift) {
      std::vector<Flow> flows(gpus_);
      for (int gpu = 0; gpu < gpus_; ++gpu) {
        flows[gpu] = {gpu, (gpu + shift) % gpus_};
      }
      if (!quick_ || shift == 1 || shift == gpus_ / 2) {
        add_together("shift", flows);
      }
    }
  }

  void add_sweep(const std::string& series, Collective collective, std::size_t factor,
                 const Environment& environment = {}) {
    // NCCL's kernels move 16 bytes at a time.
    const std::size_t unit = std::size_t{16} * collective.ranks;
    for (std::size_t size = 1024; size <= fitting(quick_ ? 256 * mib : 1024 * mib);
         size *= factor) {
      collective.bytes = size / unit * unit;
      add(series, collective, environment);
    }
  }

  void add_default_collectives() {
    const std::size_t fine = quick_ ? 4 : 2;
    const std::size_t coarse = fine * fine;
    add_sweep("all_reduce", {Operation::all_reduce, gpus_}, fine);
    for (const Operation operation :
         {Operation::all_gather, Operation::reduce_scatter, Operation::all_to_all,
          Operation::send_recv, Operation::broadcast, Operation::reduce}) {
      if (!quick_ || (operation != Operation::broadcast && operation != Operation::reduce)) {
        add_sweep(name_of(operation), {operation, gpus_}, coarse);
      }
    }
    for (int ranks = 2; ranks < gpus_ && !quick_; ranks *= 2) {
      add_sweep("all_reduce_on_" + std::to_string(ranks), {Operation::all_reduce, ranks}, coarse);
    }
    add_sweep("all_reduce_graph", {.ranks = gpus_, .graph = true}, fine);
  }

  void add_forced_collectives() {
    const auto force = [&](const std::string& name, const Environment& environment) {
      add_sweep("all_reduce_" + name, {Operation::all_reduce, gpus_}, 4, environment);
    };
    if (quick_) {
      return;
    }
    for (const std::string algorithm : {"ring", "tree"}) {
      const std::string prefix = algorithm + "_";
      for (const std::string protocol : {"simple", "ll", "ll128"}) {
        // LL128 corrupts data on links that may reorder its stores.
        if (protocol != "ll128" || layout_.nvswitch) {
          force(prefix + protocol, {{"NCCL_ALGO", algorithm}, {"NCCL_PROTO", protocol}});
        }
      }
    }
    if (layout_.nvls && gpus_ > 2) {
      force("nvls", {{"NCCL_ALGO", "nvls"}});
    }
    if (!layout_.nvswitch && layout_.peers[0].any()) {
      force("p2p_everywhere", {{"NCCL_P2P_LEVEL", "SYS"}});
    }
  }

  const Layout& layout_;
  int gpus_;
  bool quick_;
  std::vector<Test> tests_;
};

}  // namespace

Layout layout_of(const Machine& machine) {
  if (machine.gpus.empty() || machine.gpus.size() > most_gpus) {
    throw std::runtime_error("the probe takes 1 to " + std::to_string(most_gpus) +
                             " GPUs; choose some with CUDA_VISIBLE_DEVICES");
  }
  Layout layout{.smallest_memory = machine.gpus[0].memory_bytes};
  for (const Gpu& gpu : machine.gpus) {
    layout.numa_node.at(layout.gpus) = gpu.numa_node;
    for (const int peer : gpu.peers) {
      layout.peers.at(layout.gpus).set(peer);
    }
    layout.smallest_memory = std::min(layout.smallest_memory, gpu.memory_bytes);

    ++layout.gpus;
  }
  return layout;
}

Plan make_plan(const Layout& layout, bool quick) {
  return {.rounds = quick ? 3 : 7, .tests = Planner(layout, quick).tests()};
}

}  // namespace fabricast::probe
