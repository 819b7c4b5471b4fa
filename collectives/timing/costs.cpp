#include "collectives/timing/costs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast {
namespace {

/// The slice after which a fence takes half of its extra time.
constexpr Bytes fence_growth_size = kib(8);
/// What an LL channel's threads move side by side.
constexpr Bytes ll_pass = kib(4);
/// What memory and a channel's threads add to the round trip of a read from host memory.
constexpr Duration read_turnaround = microseconds(0.6);

double wire_bytes_per_byte(Protocol protocol) {
  return protocol == Protocol::ll ? 2 : protocol == Protocol::ll128 ? 128.0 / 120 : 1;
}

}  // namespace

Costs::Costs(const Group& group, const Pipeline& pipeline, CollapsedUplinks collapsed)
    : group_(group),
      method_(pipeline.method),
      channels_(pipeline.job.channels),
      collapsed_(std::move(collapsed)),
      exchange_(is_exchange(pipeline.job.operation)),
      wires_only_(group.wires_only()),
      reads_peers_(method_.algorithm == Algorithm::one_shot ||
                   method_.algorithm == Algorithm::two_shot ||
                   method_.algorithm == Algorithm::multimem),
      pushes_(method_.algorithm == Algorithm::one_shot && group.settings().one_shot_pushes),
      in_switch_(method_.algorithm == Algorithm::nvls ||
                 method_.algorithm == Algorithm::in_switch ||
                 method_.algorithm == Algorithm::multimem),
      switch_node_(in_switch_ ? group.common_switch() : std::nullopt) {
  if (wires_only_) {
    return;
  }
  signal_ = microseconds(of_gpu("flag_latency"));
  if (reads_peers_) {
    channel_rate_ = gb_per_s(of_gpu("shot_rate"));
    if (!pushes_) {
      signal_ += microseconds(of_gpu("shot_peer_time")) * (group.ranks() - 1) / 2;
    }
    if (method_.algorithm != Algorithm::one_shot) {
      signal_ += microseconds(of_gpu("two_shot_fence")) / 2;
    }
    return;
  }
  channel_rate_ = gb_per_s(of_gpu(method_.protocol == Protocol::ll      ? "ll_channel_rate"
                                  : method_.protocol == Protocol::ll128 ? "ll128_channel_rate"
                                  : in_switch_                          ? "switch_channel_rate"
                                                                        : "channel_rate")) *
                  tree_efficiency();
  if (method_.protocol == Protocol::ll) {
    wire_overlap_ = of_gpu("ll_wire_overlap");
    first_pass_overlap_ = of_gpu("ll_pass_overlap");
  } else if (method_.protocol == Protocol::ll128) {
    signal_ *=
        of_gpu(method_.algorithm == Algorithm::tree ? "ll128_tree_latency" : "ll128_latency");
  } else {
    const Duration fence = microseconds(of_gpu("fence_latency"));
    signal_ += fence;
    if (!exchange_) {
      fence_growth_ = fence * of_gpu("fence_growth");
      step_time_ = microseconds(of_gpu(in_switch_ ? "switch_round_time" : "slice_time"));
    }
  }
}

double Costs::of_gpu(const char* name) const {
  return group_.fabric().parameters().get(name, group_.fabric().spec().gpu.architecture);
}

double Costs::of_cpu(const char* name) const {
  const CpuPart* cpu = group_.cpu();
  return group_.fabric().parameters().get(name, cpu != nullptr ? cpu->family : "");
}

bool Costs::on_amd() const { return group_.fabric().spec().gpu.vendor == GpuVendor::amd; }

double Costs::tree_efficiency() const {
  return method_.algorithm == Algorithm::tree ? of_gpu("tree_efficiency") : 1;
}

double Costs::launch_growth() const {
  return channels_ == 1 ? 1 : 1 + of_gpu("launch_growth") * (1 - 1.0 / channels_);
}

Duration Costs::with_launch(Duration steps) const {
  if (wires_only_) {
    return steps;
  }
  Duration base = microseconds(of_gpu(reads_peers_ ? "shot_base" : "kernel_base"));
  if (!reads_peers_ && group_.launch() == Launch::graph) {
    base *= of_gpu("graph_launch_factor");
  }
  return std::max(base * launch_growth() + steps, launch_floor());
}

Duration Costs::launch_floor() const {
  if (wires_only_ || group_.launch() != Launch::single_thread) {
    return {};
  }
  const int gpus =
      std::min(static_cast<int>(group_.hosts().front().size()), group_.fabric().spec().gpu_count);
  const double speed = group_.cpu() != nullptr ? group_.cpu()->core_speed : CpuPart().core_speed;
  const double library = on_amd() ? of_gpu("rccl_enqueue_factor") : 1;
  return microseconds(of_cpu("enqueue_cost")) * library / speed * gpus * launch_growth();
}

Duration Costs::proxy_queue(int network_peers) const {
  if (wires_only_ || !exchange_ || network_peers < 2) {
    return {};
  }
  return microseconds(of_cpu("proxy_message_time")) * (network_peers - 1);
}

Duration Costs::latency_after(Duration latency, const Writing& writing) const {
  if (writing.size == Bytes()) {
    return latency;
  }
  // Inline flags travel with the data, so the first of them cross while the rest queue for a link.
  const Duration hidden =
      std::min(latency, writing.time - writing.threads_time) * wire_overlap_ +
      writing.threads_time * std::min(1.0, ll_pass / writing.size) * first_pass_overlap_;
  return std::max(Duration(), latency - hidden) +
         fence_growth_ * (writing.size / (writing.size + fence_growth_size));
}

double Costs::kernel_weight(Medium medium) const {
  std::optional<double>& weight = kernel_weights_.at(static_cast<std::size_t>(medium));
  if (weight) {
    return *weight;
  }
  weight = 1;
  if (medium == Medium::nvlink || medium == Medium::pcie) {
    *weight /= of_gpu(medium == Medium::pcie ? "pcie_kernel_efficiency"
                      : on_amd()             ? "xgmi_kernel_efficiency"
                                             : "nvlink_kernel_efficiency") *
               tree_efficiency();
    if (reads_peers_ && !in_switch_) {
      *weight /= of_gpu(medium == Medium::pcie ? "shot_pcie_efficiency" : "shot_efficiency");
    } else if (exchange_ || in_switch_) {
      *weight /= of_gpu(exchange_ ? "send_efficiency" : "switch_reduction_efficiency");
    }
  } else if (medium == Medium::socket && method_.protocol == Protocol::ll) {
    *weight *= of_cpu("ll_socket_penalty");
  } else if (medium == Medium::network) {
    *weight /= of_gpu("network_efficiency");
  }
  return *weight;
}

std::vector<Usage> Costs::weighted(const Route& route, bool staged) const {
  std::vector<Usage> usage = route.usage;
  if (wires_only_) {
    return usage;
  }
  const double staging = staged ? 1 / of_cpu("staged_efficiency") : 1;
  for (Usage& use : usage) {
    const Medium medium = group_.fabric().medium(use.resource);
    // On the way to the network it is the adapter that moves the bytes, not a kernel.
    const bool by_adapter = route.path == PathClass::net && medium != Medium::network;
    use.weight *= wire_bytes_per_byte(method_.protocol) * (by_adapter ? 1 : kernel_weight(medium)) *
                  (medium == Medium::pcie ? staging : 1);
    if (staged && medium == Medium::socket) {
      use.weight /= of_cpu("staged_socket_efficiency");
    }
    if (const auto fallen = collapsed_.find(use.resource); fallen != collapsed_.end() && !staged) {
      use.weight = wire_bytes_per_byte(method_.protocol) *
                   (group_.fabric().resources()[use.resource].capacity / fallen->second);
    }
  }
  return usage;
}

Rate Costs::rate_into_network() const {
  const bool ll = method_.protocol == Protocol::ll;
  if (!ll && !exchange_) {
    return *channel_rate_;
  }
  const Fabric& fabric = group_.fabric();
  return std::min(*channel_rate_,
                  gb_per_s(fabric.parameters().get(ll ? "ll_network_rate" : "send_network_rate",
                                                   network_names(fabric.spec().cluster.network))));
}

Duration Costs::latency_over(Duration path, double crossings) const {
  return wires_only_ ? path : signal_ + path * crossings;
}

Route Costs::through_switch(int rank, bool up) const {
  const int gpu = group_.gpus()[rank];
  return up ? group_.fabric().route_to_switch(gpu, *switch_node_)
            : group_.fabric().route_from_switch(*switch_node_, gpu);
}

int Costs::socket_of(int rank) const {
  return group_.fabric().nodes()[group_.fabric().gpu_node(group_.gpus()[rank]).cpu].index;
}

Leg Costs::sending(int src_rank, int dst_rank, Carrier carrier, NicPair nics) const {
  const Fabric& fabric = group_.fabric();
  const int src = group_.gpus()[src_rank];
  const int dst = group_.gpus()[dst_rank];
  // A fence waits for the data to arrive before the flag may follow it.
  const double crossings = method_.protocol == Protocol::simple && !reads_peers_ ? 2 : 1;
  if (carrier == Carrier::switch_reduced || carrier == Carrier::multicast) {
    const Route down = through_switch(dst_rank, false);
    const Duration latency =
        latency_over(through_switch(src_rank, true).latency + down.latency, crossings);
    return carrier == Carrier::multicast ? Leg{weighted(down, false), std::nullopt, latency}
                                         : Leg{{}, channel_rate_, latency};
  }
  if (carrier == Carrier::pulled) {
    if (src == dst) {
      return {};
    }
    // A flag says that the data is there, and reading it takes a round trip. Pushed data is its
    // own flag.
    const Route route = fabric.peer_route(src, dst);
    return {.latency = latency_over(route.latency, pushes_ ? 1 : 3),
            .root_crossing = root_crossing(fabric, route)};
  }
  // A kernel that pushes takes turns with two buffers, and needs no closing barrier.
  if (src == dst || pushes_) {
    return {.channel_rate = channel_rate_};
  }
  if (reads_peers_ || group_.transport(src_rank, dst_rank) == Transport::p2p || wires_only_) {
    const Route route =
        reads_peers_ ? fabric.peer_route(src, dst) : group_.route(src_rank, dst_rank, nics);
    if (route.path != PathClass::net || wires_only_) {
      return {.usage = weighted(route, false),
              .channel_rate = channel_rate_,
              .latency = latency_over(route.latency, crossings),
              .root_crossing = root_crossing(fabric, route)};
    }
    return {weighted(route, false), rate_into_network(),
            latency_over(route.latency, crossings) + microseconds(of_cpu("proxy_latency")), true};
  }
  const Route write = fabric.route_to_host(src, socket_of(dst_rank));
  const Route read = fabric.route_from_host(socket_of(dst_rank), dst);
  return {weighted(write, true), channel_rate_,
          latency_over(write.latency + read.latency, crossings)};
}

Leg Costs::receiving(int src_rank, int dst_rank, Carrier carrier) const {
  const Fabric& fabric = group_.fabric();
  const int src = group_.gpus()[src_rank];
  const int dst = group_.gpus()[dst_rank];
  if (carrier == Carrier::switch_reduced) {
    return {weighted(through_switch(src_rank, true), false)};
  }
  if (carrier == Carrier::pulled) {
    return src == dst ? Leg() : Leg{weighted(fabric.peer_route(src, dst), false), channel_rate_};
  }
  if (src == dst || in_switch_ || reads_peers_ || wires_only_ ||
      group_.transport(src_rank, dst_rank) == Transport::p2p) {
    return {.channel_rate = channel_rate_};
  }
  const Route read = fabric.route_from_host(socket_of(dst_rank), dst);
  const Bytes window =
      kib(of_gpu(method_.protocol == Protocol::ll ? "ll_read_window" : "read_window"));
  const Rate reading = window / (read_turnaround + 2 * read.latency);
  return {.usage = weighted(read, true),
          .channel_rate = std::min(*channel_rate_, reading),
          .waits_for_host = reading < *channel_rate_};
}

Leg Costs::at_switch_port(int rank, Carrier carrier) const {
  return {weighted(through_switch(rank, carrier == Carrier::multicast), false), channel_rate_};
}

}  // namespace fabricast
