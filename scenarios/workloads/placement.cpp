#include "scenarios/workloads/placement.hpp"

#include <algorithm>

namespace fabricast {
namespace {

/// The ordering takes cubic time, and no real server comes near this.
constexpr int largest_ordered_server = 128;

GpuList order_server(const Fabric& fabric, int gpus) {
  std::vector<std::vector<Distance>> distances(gpus, std::vector<Distance>(gpus));
  for (int src = 0; src < gpus; ++src) {
    for (int dst = 0; dst < gpus; ++dst) {
      distances[src][dst] = src == dst ? Distance() : distance_between(fabric, src, dst);
    }
  }
  // A GPU's rank is its distance to each one placed, the latest first, and then to all others.
  std::vector<std::vector<Distance>> ranks = distances;
  for (std::vector<Distance>& rank : ranks) {
    std::sort(rank.begin(), rank.end());
  }
  GpuList order;
  for (GpuList left = first_gpus(gpus); !left.empty();) {
    const auto next = std::min_element(left.begin(), left.end(),
                                       [&](int a, int b) { return ranks[a] < ranks[b]; });
    order.push_back(*next);
    left.erase(next);
    for (const int gpu : left) {
      ranks[gpu].insert(ranks[gpu].begin(), distances[order.back()][gpu]);
    }
  }
  return order;
}

}  // namespace

Distance distance_between(const Fabric& fabric, int src, int dst) {
  const Route route = fabric.route(src, dst);
  // Sums of the same delays in another order differ by rounding, which must not break a tie.
  const auto rounded = [](Duration time) { return seconds(static_cast<float>(in_seconds(time))); };
  return {route.path, rounded(gigabytes(1) / route.bandwidth), rounded(route.latency)};
}

GpuList gpus_by_wiring(const Fabric& fabric) {
  const int each = fabric.spec().gpu_count;
  const GpuList server =
      each <= largest_ordered_server ? order_server(fabric, each) : first_gpus(each);
  GpuList all(fabric.gpu_count());
  for (int position = 0; position < fabric.gpu_count(); ++position) {
    all[position] = position - position % each + server[position % each];
  }
  return all;
}

std::string placement_text(const GpuList& gpus) {
  return gpus == first_gpus(static_cast<int>(gpus.size())) ? "" : " on GPUs " + to_text(gpus);
}

}  // namespace fabricast
