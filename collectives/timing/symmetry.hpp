#pragma once

#include <functional>
#include <set>
#include <vector>

#include "collectives/timing/step_cost.hpp"
#include "sim/equal_nodes.hpp"

// Equal workers take the same steps, at the same cost, with equal peers over equally loaded
// resources. Max-min rates are unique, so such workers get the same rates at every moment, and it
// is enough to simulate the first of each kind with the load of them all.
namespace fabricast {

/// Threads are the workers of all programs, numbered on from one program to the next.
struct Symmetry {
  /// For each thread and each resource of the fabric, the first that equals it.
  std::vector<int> first_threads;
  std::vector<ResourceId> first_resources;
  /// Among the pairs of threads of the same two kinds, those with the same mark exchange their
  /// messages at the same times.
  std::function<Mark(int sender, int receiver)> mark_of_pair;
  /// Including those of the threads that need not run.
  std::set<RootCrossing> root_crossings;
};

/// Every thread and resource stands alone.
Symmetry no_symmetry(const std::vector<Program>& programs);
/// The programs' buffers must be whole grains.
Symmetry find_symmetry(const std::vector<Program>& programs);

}  // namespace fabricast
