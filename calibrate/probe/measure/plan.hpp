#pragma once

#include <array>
#include <bitset>
#include <vector>

#include "device.hpp"

namespace fabricast::probe {

inline constexpr int most_gpus = 64;

/// What the plan needs to know about a machine. Plain bytes, so that it passes between processes.
struct Layout {
  int gpus = 0;
  std::array<int, most_gpus> numa_node{};
  std::array<std::bitset<most_gpus>, most_gpus> peers{};
  std::size_t smallest_memory = 0;
  /// As in NcclView.
  bool nvswitch = false;
  bool nvls = false;
};
/// Throws beyond `most_gpus`.
Layout layout_of(const Machine& machine);

struct Plan {
  /// Timed rounds of each test.
  int rounds = 0;
  /// The most useful first, and those most likely to hang last. NCCL switches peer access on, so
  /// its tests follow all copies.
  std::vector<Test> tests;
};
Plan make_plan(const Layout& layout, bool quick);

}  // namespace fabricast::probe
