#include "topologies/graph/fabric.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.hpp"
#include "topologies/graph/fabric_state.hpp"
#include "topologies/spec/calibrated.hpp"

namespace fabricast {

Fabric::State::State(FabricSpec fabric, Parameters figures)
    : spec(std::move(fabric)),
      parameters(std::move(figures)),
      wiring(wire(spec, parameters)),
      paths(wiring) {
  for (const CpuSpec& cpu : spec.cpus) {
    forwarding_weights.push_back(1 / parameters.get("root_peer_efficiency", cpu.part.family));
  }
  for (int server = 0; server < spec.cluster.nodes; ++server) {
    add_resources(server);
  }
  check_routes();
}

Bottleneck Fabric::State::in_server(Bottleneck place, int server) const {
  for (Bottleneck::Device* device : {&place.device, &place.towards}) {
    if (device->node >= 0 && device->kind == NodeKind::gpu) {
      device->name = fmt::format("gpu{}", server * spec.gpu_count + device->node);
    }
  }
  if (spec.cluster.nodes > 1) {
    place.device.name.insert(0, fmt::format("node{}/", server));
  }
  return place;
}

void Fabric::State::add_resources(int server) {
  using enum Bottleneck::Kind;
  const auto add = [&](const Bottleneck& place, Rate capacity, Medium medium) {
    resources.push_back({to_text(in_server(place, server)), capacity});
    if (server == 0) {
      media.push_back(medium);
      places.push_back(place);
    }
  };
  const auto device = [&](int node) {
    return Bottleneck::Device{wiring.nodes[node].name, wiring.nodes[node].kind, node};
  };
  for (const Link& wire : wiring.links) {
    add({link, device(wire.a), device(wire.b)}, wire.bandwidth, wire.medium);
    add({link, device(wire.b), device(wire.a)}, wire.bandwidth, wire.medium);
  }
  for (int node = 0; node < std::ssize(wiring.nodes); ++node) {
    if (wiring.nodes[node].kind == NodeKind::cpu) {
      const CpuPart& cpu = spec.cpus[wiring.nodes[node].index].part;
      add({host_memory, device(node)},
          cpu.memory_bandwidth * parameters.get("host_memory_share", cpu.family),
          Medium::host_memory);
    }
  }
  if (oversubscribed()) {
    // A leaf's links to the spine are counted with its first server.
    const Rate share = spec.cluster.nic_bandwidth * spec.cluster.nics * spec.cluster.leaf_nodes /
                       spec.cluster.oversubscription;
    const Bottleneck::Device leaf{"network", NodeKind::network};
    const Bottleneck::Device core{"core", NodeKind::network};
    add({link, leaf, core}, share, Medium::network);
    add({link, core, leaf}, share, Medium::network);
  }
}

bool Fabric::State::has_route(int src, int dst) const {
  if (paths.over_nvlink(src, dst) || paths.through_root(src, dst)) {
    return true;
  }
  const auto hops = paths.over_pcie(src, dst);
  return hops && (spec.pcie.p2p || hops->size() == 1);
}

void Fabric::State::check_routes() const {
  // Reaching one another is transitive unless some GPU has links beyond its port.
  const bool transitive =
      spec.nvlink.edges.empty() && std::ranges::none_of(spec.links, [&](const CrossLinkSpec& link) {
        return link.a.starts_with("gpu") || link.b.starts_with("gpu");
      });
  for (int src = 0; src < (transitive ? 1 : spec.gpu_count); ++src) {
    for (int dst = src + 1; dst < spec.gpu_count; ++dst) {
      if (!has_route(src, dst)) {
        throw InputError(
            spec.id,
            fmt::format("gpu{} has no route to gpu{}; {}", src, dst,
                        paths.over_pcie(src, dst)
                            ? "without peer access they need a [[cpu]] above them, so add one "
                              "or set pcie.p2p = true"
                            : "give their switches a common parent, or join them by a [[link]]"));
      }
    }
  }
  if (wiring.nics.empty() && !share_nvswitch(0, (spec.cluster.nodes - 1) * spec.gpu_count) &&
      spec.cluster.nodes > 1) {
    throw InputError(spec.id, "the servers have no route to each other; set cluster.nics");
  }
}

Fabric::Fabric(const FabricSpec& spec) : Fabric(spec, catalog_under(spec.calibration)) {}

Fabric::Fabric(FabricSpec spec, Parameters parameters)
    : state_(std::make_shared<const State>(std::move(spec), std::move(parameters))) {}

const FabricSpec& Fabric::spec() const { return state_->spec; }
const Parameters& Fabric::parameters() const { return state_->parameters; }
int Fabric::gpu_count() const { return spec().gpu_count * spec().cluster.nodes; }
int Fabric::server_of(int gpu) const { return state_->server(gpu); }
const Node& Fabric::gpu_node(int gpu) const { return nodes()[state_->local(gpu)]; }
const std::vector<Node>& Fabric::nodes() const { return state_->wiring.nodes; }
const std::vector<Link>& Fabric::links() const { return state_->wiring.links; }
const std::vector<Resource>& Fabric::resources() const { return state_->resources; }

void Fabric::check_gpus(const GpuList& gpus, const std::string& place) const {
  for (const int gpu : gpus) {
    if (gpu < 0 || gpu >= gpu_count()) {
      throw InputError(place, fmt::format("{} has no GPU {}; use GPUs 0 to {}", spec().id, gpu,
                                          gpu_count() - 1));
    }
  }
}

Medium Fabric::medium(ResourceId resource) const {
  return state_->media[resource % state_->per_server()];
}

const Link* Fabric::link_of(ResourceId resource) const {
  const auto link = static_cast<std::size_t>(resource % state_->per_server() / 2);
  return link < links().size() ? &links()[link] : nullptr;
}

Bottleneck Fabric::bottleneck_at(ResourceId resource) const {
  const int each = state_->per_server();
  return state_->in_server(state_->places[resource % each], resource / each);
}

}  // namespace fabricast
