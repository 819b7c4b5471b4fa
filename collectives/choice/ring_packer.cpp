#include "collectives/choice/ring_packer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace fabricast {
namespace {

constexpr int most_searched_ranks = 32;
constexpr int most_tries = 20000;
constexpr double rounding = 1e-6;

}  // namespace

RingPacker::RingPacker(const Group& group, std::vector<int> ranks)
    : ranks_(std::move(ranks)), hops_(ranks_.size()) {
  const int n = static_cast<int>(ranks_.size());
  // On one switch every order is as good, and in a large tree the order of a walk is the best.
  const bool in_order =
      n > most_searched_ranks || group.fabric().spec().nvlink.kind == NvlinkKind::nvswitch;
  std::map<int, std::size_t> links;
  for (int from = 0; from < n; ++from) {
    for (int distance = 1; distance < (in_order ? 2 : n); ++distance) {
      const int to = (from + distance) % n;
      Hop hop{to, group.path(ranks_[from], ranks_[to]), {}};
      for (const PlannedUse& use : planned_uses(group, ranks_[from], ranks_[to])) {
        const auto [link, added] = links.emplace(use.link, capacities_.size());
        if (added) {
          capacities_.push_back(use.capacity);
        }
        hop.shares.push_back({link->second, use.weight});
      }
      hops_[from].push_back(std::move(hop));
    }
    std::ranges::stable_sort(hops_[from], {}, &Hop::path);
  }
}

std::vector<PathClass> RingPacker::path_classes() const {
  std::set<PathClass> classes;
  for (const std::vector<Hop>& from : hops_) {
    for (const Hop& hop : from) {
      classes.insert(hop.path);
    }
  }
  return {classes.begin(), classes.end()};
}

std::vector<Rate> RingPacker::link_rates() const {
  std::set<Rate> rates;
  for (const Rate capacity : capacities_) {
    rates.insert({capacity, capacity / 2});
  }
  return {rates.rbegin(), rates.rend()};
}

bool RingPacker::fits(const Hop& hop) const {
  return hop.path <= farthest_ && std::ranges::all_of(hop.shares, [&](const Share& share) {
           return room_[share.link] + rounding >= share.weight;
         });
}

void RingPacker::take(const Hop& hop, double rings) {
  for (const Share& share : hop.shares) {
    room_[share.link] -= rings * share.weight;
  }
}

bool RingPacker::all_reachable() const {
  std::vector<bool> seen(ranks_.size());
  std::vector<int> reached{0};
  seen[0] = true;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const Hop& hop : hops_[reached[next]]) {
      if (!seen[hop.to] && fits(hop)) {
        seen[hop.to] = true;
        reached.push_back(hop.to);
      }
    }
  }
  return reached.size() == ranks_.size();
}

/// Every ring leaves every GPU by one of its ports.
std::size_t RingPacker::upper_bound() const {
  double bound = most_rings;
  for (const std::vector<Hop>& from : hops_) {
    std::set<std::size_t> ports;
    double rings = 0;
    for (const Hop& hop : from) {
      if (fits(hop) && ports.insert(hop.shares.front().link).second) {
        rings += std::floor(
            room_[hop.shares.front().link] / std::min(hop.shares.front().weight, 1.0) + rounding);
      }
    }
    bound = std::min(bound, rings);
  }
  return static_cast<std::size_t>(bound);
}

std::vector<std::vector<int>> RingPacker::pack(Rate rate, PathClass farthest, bool identical) {
  farthest_ = farthest;
  identical_ = identical;
  room_.resize(capacities_.size());
  std::ranges::transform(capacities_, room_.begin(), [&](Rate each) { return each / rate; });
  best_.clear();
  enough_ = upper_bound();
  tries_left_ = most_tries + most_rings * static_cast<int>(ranks_.size());
  start_ring();
  for (std::vector<int>& ring : best_) {
    std::ranges::transform(ring, ring.begin(), [&](int position) { return ranks_[position]; });
  }
  return best_;
}

void RingPacker::start_ring() {
  if (rings_.size() > best_.size()) {
    best_ = rings_;
  }
  if (best_.size() < enough_ && all_reachable()) {
    std::vector<bool> visited(ranks_.size());
    rings_.push_back({0});
    extend_ring(visited);
    rings_.pop_back();
  }
}

void RingPacker::extend_ring(std::vector<bool>& visited) {
  const bool closing = rings_.back().size() == ranks_.size();
  for (const Hop& hop : hops_[rings_.back().back()]) {
    const bool strays = identical_ && rings_.size() > 1 && !closing &&
                        hop.to != rings_.front()[rings_.back().size()];
    if (closing != (hop.to == 0) || visited[hop.to] || strays || !fits(hop)) {
      continue;
    }
    if (best_.size() >= enough_ || --tries_left_ < 0) {
      return;
    }
    take(hop, 1);
    if (closing) {
      start_ring();
    } else {
      visited[hop.to] = true;
      rings_.back().push_back(hop.to);
      extend_ring(visited);
      rings_.back().pop_back();
      visited[hop.to] = false;
    }
    take(hop, -1);
  }
}

}  // namespace fabricast
