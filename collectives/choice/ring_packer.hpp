#pragma once

#include <vector>

#include "collectives/choice/planning_rates.hpp"

namespace fabricast {

/// Packs as many rings as it can through some ranks of one host, by a bounded backtracking search.
class RingPacker {
 public:
  static constexpr int most_rings = 16;

  RingPacker(const Group& group, std::vector<int> ranks);

  /// Those of the hops it may take, nearest first.
  [[nodiscard]] std::vector<PathClass> path_classes() const;
  /// Each link's capacity and half of it, fastest first.
  [[nodiscard]] std::vector<Rate> link_rates() const;

  /// Rings of `rate` that fit the planning rates together and have no hop beyond `farthest`.
  /// If `identical`, all take the same order.
  std::vector<std::vector<int>> pack(Rate rate, PathClass farthest, bool identical);

 private:
  struct Share {
    std::size_t link;
    double weight;
  };
  struct Hop {
    int to;
    PathClass path;
    std::vector<Share> shares;
  };

  [[nodiscard]] bool fits(const Hop& hop) const;
  void take(const Hop& hop, double rings);
  [[nodiscard]] bool all_reachable() const;
  [[nodiscard]] std::size_t upper_bound() const;
  void start_ring();
  void extend_ring(std::vector<bool>& visited);

  std::vector<int> ranks_;
  /// From each position in `ranks_`, nearest first.
  std::vector<std::vector<Hop>> hops_;
  std::vector<Rate> capacities_;

  // The search in progress.
  PathClass farthest_ = PathClass::nvl;
  bool identical_ = false;
  /// How many more rings each link can carry.
  std::vector<double> room_;
  std::vector<std::vector<int>> rings_;
  std::vector<std::vector<int>> best_;
  std::size_t enough_ = 0;
  int tries_left_ = 0;
};

}  // namespace fabricast
