#pragma once

#include <array>
#include <optional>
#include <vector>

#include "collectives/choice/pipeline.hpp"
#include "collectives/timing/collapse.hpp"

namespace fabricast {

/// What one end of a message asks of the fabric and of its own threads.
struct Leg {
  /// Weighted for the protocol's and the kernel's overheads.
  std::vector<Usage> usage;
  /// The time that one channel's threads spend on a byte, as a rate; empty if they are not busy.
  std::optional<Rate> channel_rate;
  /// For the sending end: from its last byte until the receiver can start.
  Duration latency;
  bool crosses_network = false;
  /// Whether round trips to host memory are what limits the channel.
  bool waits_for_host = false;
  std::optional<RootCrossing> root_crossing;
};

/// How one channel wrote a step's bytes.
struct Writing {
  Bytes size;
  /// What its threads alone would need, and what it took.
  Duration threads_time;
  Duration time;
};

/// What the library's kernels really cost for one method; nothing but wires in the ideal library.
/// It reads each parameter only when that matters, so that a fit knows what moves a result.
class Costs {
 public:
  Costs(const Group& group, const Pipeline& pipeline, CollapsedUplinks collapsed);

  /// From the launch until the call returns, given the time of the steps.
  [[nodiscard]] Duration with_launch(Duration steps) const;
  /// The least time in which the host can issue one call after another.
  [[nodiscard]] Duration launch_floor() const;
  /// For which a worker is busy in a step, besides moving bytes.
  [[nodiscard]] Duration step_time() const { return step_time_; }
  /// How long a step's last message waits for the host thread that posts them to the network.
  [[nodiscard]] Duration proxy_queue(int network_peers) const;
  /// A message's latency, given its `latency` when empty and how its bytes were written.
  [[nodiscard]] Duration latency_after(Duration latency, const Writing& writing) const;

  [[nodiscard]] Leg sending(int src_rank, int dst_rank, Carrier carrier, NicPair nics) const;
  [[nodiscard]] Leg receiving(int src_rank, int dst_rank, Carrier carrier) const;
  /// The one copy that crosses a rank's own port when a switch sums or multicasts for it. The
  /// messages' own legs then cover only the other ranks' ports.
  [[nodiscard]] Leg at_switch_port(int rank, Carrier carrier) const;

 private:
  [[nodiscard]] double of_gpu(const char* name) const;
  [[nodiscard]] double of_cpu(const char* name) const;
  [[nodiscard]] bool on_amd() const;
  [[nodiscard]] double tree_efficiency() const;
  [[nodiscard]] double launch_growth() const;
  [[nodiscard]] double kernel_weight(Medium medium) const;
  [[nodiscard]] std::vector<Usage> weighted(const Route& route, bool staged) const;
  /// One channel's, which NCCL's proxy thread can hold back.
  [[nodiscard]] Rate rate_into_network() const;
  [[nodiscard]] Duration latency_over(Duration path, double crossings) const;
  [[nodiscard]] Route through_switch(int rank, bool up) const;
  [[nodiscard]] int socket_of(int rank) const;

  const Group& group_;
  Method method_;
  int channels_;
  CollapsedUplinks collapsed_;
  bool exchange_;
  bool wires_only_;
  bool reads_peers_;
  bool pushes_;
  bool in_switch_;
  std::optional<int> switch_node_;
  std::optional<Rate> channel_rate_;
  Duration signal_;
  Duration fence_growth_;
  double wire_overlap_ = 0;
  double first_pass_overlap_ = 0;
  Duration step_time_;
  mutable std::array<std::optional<double>, 8> kernel_weights_;
};

}  // namespace fabricast
