#include "collectives/mechanism.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "collectives/communicator.hpp"
#include "topologies/catalog/error_terms.hpp"

namespace fabricast {
namespace {

/// From the most predictable to the least.
enum class Passage { nvlink, pcie_switch, root_complex, sockets, host_memory, network };
constexpr std::array passage_names{"nvlink", "switch", "root", "sockets", "staged", "network"};

/// Two sweeps of one machine differ by about this much.
constexpr double sweep_noise = 0.015;

Passage passage_at(const Fabric& fabric, ResourceId resource) {
  switch (fabric.medium(resource)) {
    case Medium::network:
      return Passage::network;
    case Medium::host_memory:
      return Passage::host_memory;
    case Medium::socket:
      return Passage::sockets;
    case Medium::root_complex:
      return Passage::root_complex;
    case Medium::nvlink:
      return Passage::nvlink;
    default:
      const Link& link = *fabric.link_of(resource);
      const auto ends_at = [&](NodeKind kind) {
        return fabric.nodes()[link.a].kind == kind || fabric.nodes()[link.b].kind == kind;
      };
      return ends_at(NodeKind::cpu) ? Passage::root_complex : Passage::pcie_switch;
  }
}

std::string cpu_family(const FabricSpec& spec) {
  return spec.cpus.empty() ? "ideal" : spec.cpus.front().part.family;
}

/// Of the busiest link that ends at a PCIe switch.
std::string switch_chip(const Fabric& fabric, const CollectiveResult& result) {
  for (const Usage& usage : result.load) {
    if (const Link* link = fabric.link_of(usage.resource)) {
      for (const int end : {link->a, link->b}) {
        const Node& node = fabric.nodes()[end];
        if (node.kind == NodeKind::pcie_switch && fabric.spec().switches[node.index].part) {
          return fabric.spec().switches[node.index].part->id;
        }
      }
    }
  }
  return "ideal";
}

std::string part_of(Passage passage, const Fabric& fabric, const CollectiveResult& result) {
  const FabricSpec& spec = fabric.spec();
  switch (passage) {
    case Passage::nvlink:
      return spec.gpu.architecture;
    case Passage::pcie_switch:
      return switch_chip(fabric, result);
    case Passage::network:
      return network_names(spec.cluster.network);
    default:
      return cpu_family(spec);
  }
}

std::string limit_of(const Fabric& fabric, const CollectiveResult& result, bool engine_kernel) {
  const std::string& gpu = fabric.spec().gpu.architecture;
  switch (result.bottleneck.kind) {
    case Bottleneck::Kind::launch:
      return "enqueue_cost." + cpu_family(fabric.spec());
    case Bottleneck::Kind::latency:
      return (engine_kernel ? "shot_base." : "kernel_base.") + gpu;
    case Bottleneck::Kind::channels:
      return (engine_kernel ? "shot_rate." : "channel_rate.") + gpu;
    case Bottleneck::Kind::staging_channels:
      return "read_window";
    default:
      constexpr std::array names{"nvlink_efficiency", "pcie_efficiency",   "root_peer_efficiency",
                                 "socket_efficiency", "host_memory_share", "network_efficiency"};
      const Passage passage = passage_at(fabric, result.load.front().resource);
      const std::string name = names.at(static_cast<std::size_t>(passage));
      return passage == Passage::network
                 ? name
                 : fmt::format("{}.{}", name, part_of(passage, fabric, result));
  }
}

/// What the catalog knows of a parameter, whatever a calibration has since made of it.
double uncertainty_before_calibration(const std::string& key, const Parameters& parameters) {
  const Estimate own = parameters.estimate(key);
  return own.basis == Basis::calibrated ? Parameters::catalog().estimate(key).uncertainty
                                        : own.uncertainty;
}

void add_errors_of(const Mechanism& mechanism, double share, double level,
                   const std::string& fabric_id, const Parameters& parameters,
                   ErrorSources& sources) {
  const std::string size_key = "collective_error." + mechanism.kind;
  const std::string what = fmt::format("{}-{}{}", mechanism.kind, mechanism.part,
                                       mechanism.engine_kernel ? "-kernel" : "");
  const std::string residual_key = "calibration_residual." + what;
  double limit_error = uncertainty_before_calibration(mechanism.limit, parameters);
  const double whole = std::hypot(limit_error, parameters.estimate(size_key).value);
  const Estimate residual = parameters.estimate(residual_key);
  const Estimate limit = parameters.estimate(mechanism.limit);
  const bool measured = residual.basis == Basis::calibrated;
  if (measured) {
    sources.add(fmt::format("noise in the sweep of {}", fabric_id), share * sweep_noise);
    share *= residual.value / whole;
  } else if (limit.basis == Basis::calibrated) {
    limit_error = std::min(limit_error, limit.uncertainty);
  }
  // The model treats all switch chips alike, so its error is the same on each. They differ by the
  // parameter that limits them.
  const std::string shared_by =
      mechanism.kind == "switch" && !mechanism.engine_kernel ? mechanism.kind : what;
  const auto source = [&](const std::string& name) {
    ErrorSource named = fmt::format("{}: {}", shared_by, name);
    named.residual_key = residual_key;
    if (!measured && !mechanism.engine_kernel) {
      named.left_by_sweep = std::min(1.0, residual.value / whole);
    }
    return named;
  };
  sources.add(source(mechanism.limit), share * limit_error);

  // Half of the model's variance is the same wherever this mechanism works. The other half is
  // shared only by fabrics whose collectives take about as long: it is spread over the two nearest
  // levels of a scale of that time, by a cosine and a sine so that its size stays the same.
  const double half = share / std::numbers::sqrt2;
  const double below = std::floor(level);
  const double angle = (level - below) * std::numbers::pi / 2;
  const auto at = [&](double step) { return source(fmt::format("level {}", step)); };
  sources.add(source("model"), half, size_key, parameters);
  sources.add(at(below), half * std::cos(angle), size_key, parameters);
  sources.add(at(below + 1), half * std::sin(angle), size_key, parameters);
}

}  // namespace

Mechanism mechanism_of(const Fabric& fabric, const CollectiveResult& result) {
  Passage passage = Passage::nvlink;
  for (const Usage& usage : result.load) {
    passage = std::max(passage, passage_at(fabric, usage.resource));
  }
  Mechanism mechanism{.kind = passage_names.at(static_cast<std::size_t>(passage)),
                      .part = part_of(passage, fabric, result),
                      .engine_kernel = result.algorithm == Algorithm::one_shot ||
                                       result.algorithm == Algorithm::two_shot ||
                                       result.algorithm == Algorithm::multimem};
  mechanism.limit = limit_of(fabric, result, mechanism.engine_kernel);
  if (result.bottleneck.kind == Bottleneck::Kind::latency ||
      result.bottleneck.kind == Bottleneck::Kind::launch) {
    const bool pcie = passage != Passage::nvlink && passage != Passage::network;
    mechanism.kind = "latency-" + (pcie ? "pcie" : mechanism.kind);
    mechanism.part = fabric.spec().gpu.architecture;
  }
  return mechanism;
}

void add_collective_errors(const MechanismShares& shares, const std::string& fabric_id,
                           const Parameters& parameters, ErrorSources& sources) {
  constexpr double between_levels = 1.4;
  double total = 0;
  for (const auto& [mechanism, share] : shares) {
    total += share;
  }
  // The collectives' time in units of the rest, which is the same on every fabric.
  const double odds = total / std::max(1 - total, 0.01);
  for (const auto& [mechanism, share] : shares) {
    if (share > 0 && !mechanism.kind.empty()) {
      add_errors_of(mechanism, share, std::log(odds) / std::log(between_levels), fabric_id,
                    parameters, sources);
    }
  }
}

}  // namespace fabricast
