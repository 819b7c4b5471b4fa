#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "topologies/spec/wiring.hpp"

namespace fabricast {
namespace {

using Edges = std::vector<NvlinkEdge>;

Edges mesh_edges(const Value& kind, int gpu_count, int links) {
  if (gpu_count - 1 > links) {
    kind.fail(
        fmt::format("a full mesh of {} GPUs needs {} NVLinks on each, but they have {}; use "
                    "kind 'switch', 'pairs' or 'custom'",
                    gpu_count, gpu_count - 1, links));
  }
  Edges edges;
  for (int a = 0; a < gpu_count; ++a) {
    for (int b = a + 1; b < gpu_count; ++b) {
      edges.push_back({a, b, links / (gpu_count - 1)});
    }
  }
  return edges;
}

/// As in the DGX-1: two meshes of four joined across. The V100's two extra links double half of
/// the connections.
Edges cube_mesh_edges(const Value& kind, int gpu_count, int links) {
  if (gpu_count != 8 || links < 4) {
    kind.fail(
        fmt::format("a cube mesh needs 8 GPUs with 4 or more NVLinks each, not {} with {}; "
                    "use kind 'mesh' or 'custom'",
                    gpu_count, links));
  }
  const int thin = std::max(1, links / 6);
  const int wide = links / 2 - thin;
  return {{0, 1, thin}, {0, 2, thin}, {0, 3, wide}, {0, 4, wide}, {1, 2, wide}, {1, 3, thin},
          {1, 5, wide}, {2, 3, wide}, {2, 6, thin}, {3, 7, thin}, {4, 5, thin}, {4, 6, thin},
          {4, 7, wide}, {5, 6, wide}, {5, 7, thin}, {6, 7, wide}};
}

Edges neighbour_pairs(int gpu_count, int links) {
  Edges edges;
  for (int gpu = 0; gpu + 1 < gpu_count; gpu += 2) {
    edges.push_back({gpu, gpu + 1, links});
  }
  return edges;
}

/// A four-way bridge joins its cards in a full mesh.
Edges bridges_of_four(const Value& kind, int gpu_count, int links) {
  if (gpu_count % 4 != 0) {
    kind.fail(fmt::format("{} GPUs do not fill bridges of four; use kind 'custom'", gpu_count));
  }
  Edges edges;
  for (int first = 0; first < gpu_count; first += 4) {
    for (const NvlinkEdge& edge : mesh_edges(kind, 4, links)) {
      edges.push_back({first + edge.a, first + edge.b, edge.links});
    }
  }
  return edges;
}

/// AMD's board wires each link to one of seven peers, so a smaller group leaves links unused.
int usable_xgmi_links(NvlinkKind kind, const GpuPart& gpu, int gpu_count) {
  const int peers = kind == NvlinkKind::mesh    ? gpu_count - 1
                    : kind == NvlinkKind::quads ? 3
                    : kind == NvlinkKind::pairs ? 1
                                                : gpu.nvlinks;
  return std::max(1, gpu.nvlinks / 7) * std::max(1, peers);
}

/// Rows of two GPUs that take all their links, or of two GPUs and a count.
Edges listed_edges(const Value& rows, bool counted, int gpu_count, int links) {
  Edges edges;
  std::vector<int> used(gpu_count);
  std::set<std::pair<int, int>> joined;
  for (const Value& row : rows.items()) {
    if (!row.is(Value::Kind::list) || row.items().size() != (counted ? 3U : 2U)) {
      row.fail(counted ? "expected two GPUs and a count of links, like [[0, 1, 2], [2, 3, 2]]"
                       : "expected pairs of GPUs, like [[0, 1], [2, 3]]");
    }
    const std::vector<Value>& cells = row.items();
    const int a = cells[0].as_count(0, gpu_count - 1);
    const int b = cells[1].as_count(0, gpu_count - 1);
    if (a == b || !joined.insert(std::minmax(a, b)).second) {
      row.fail(a == b ? fmt::format("this joins GPU {} to itself; name two GPUs", a)
                      : fmt::format("GPUs {} and {} are joined twice; list them once", a, b));
    }
    edges.push_back({a, b, counted ? cells[2].as_count(1, 1024) : links});
    for (const int gpu : {a, b}) {
      used[gpu] += edges.back().links;
      if (used[gpu] > links) {
        row.fail(counted ? fmt::format("GPU {} uses {} NVLinks but has {}; remove some", gpu,
                                       used[gpu], links)
                         : fmt::format("GPU {} is in two pairs; use kind 'custom' to split its "
                                       "NVLinks",
                                       gpu));
      }
    }
  }
  return edges;
}

}  // namespace

NvlinkSpec read_nvlink(const Value& table, const GpuPart& gpu, int gpu_count) {
  table.allow_keys({"kind", "links", "pairs", "edges"});
  const Value& kind = table.at("kind");
  NvlinkSpec nvlink{.kind = nvlink_kind_names.parse(kind.as_text(), kind.place())};
  if (nvlink.kind == NvlinkKind::none) {
    return nvlink;
  }
  if (gpu.nvlinks == 0) {
    kind.fail(fmt::format("{} has no {}; choose another GPU, or set nvlink.kind=none", gpu.id,
                          gpu_link_name(gpu)));
  }
  const Value* links = table.find("links");
  nvlink.links = links != nullptr ? links->as_count(1, 1024) : gpu.nvlinks;
  if (links != nullptr && nvlink.links > gpu.nvlinks) {
    links->fail(fmt::format("{} has only {} NVLinks; use that many or fewer", gpu.id, gpu.nvlinks));
  }
  if (gpu.vendor == GpuVendor::amd) {
    nvlink.links = std::min(nvlink.links, usable_xgmi_links(nvlink.kind, gpu, gpu_count));
  }
  if (nvlink.kind == NvlinkKind::mesh) {
    nvlink.edges = mesh_edges(kind, gpu_count, nvlink.links);
  } else if (nvlink.kind == NvlinkKind::quads) {
    nvlink.edges = bridges_of_four(kind, gpu_count, nvlink.links);
  } else if (nvlink.kind == NvlinkKind::cube_mesh) {
    nvlink.edges = cube_mesh_edges(kind, gpu_count, nvlink.links);
  } else if (nvlink.kind == NvlinkKind::custom) {
    nvlink.edges = listed_edges(table.at("edges"), true, gpu_count, nvlink.links);
  } else if (nvlink.kind == NvlinkKind::pairs) {
    const Value* pairs = table.find("pairs");
    nvlink.edges = pairs != nullptr ? listed_edges(*pairs, false, gpu_count, nvlink.links)
                                    : neighbour_pairs(gpu_count, nvlink.links);
  }
  return nvlink;
}

}  // namespace fabricast
