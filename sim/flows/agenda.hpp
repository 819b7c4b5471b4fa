#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

namespace fabricast {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// A time for each of many numbered slots, in a tournament tree. Unlike a heap, it sets and takes
/// a slot in constant time when many share an instant, as they do in a symmetric collective.
class Agenda {
 public:
  [[nodiscard]] double earliest() const { return times_[1]; }

  void set(std::size_t slot, double time) {
    if (slot >= slots()) {
      grow(std::bit_ceil(slot + 1));
    }
    for (std::size_t node = slots() + slot; node > 0 && times_[node] != time; node /= 2) {
      times_[node] = time;
      time = std::min(time, times_[node ^ 1U]);
    }
  }

  /// Sets each of `changed` to `time_of(slot)`.
  template <class TimeOf>
  void set_each(std::span<const int> changed, const TimeOf& time_of) {
    // From about one slot in eight, playing the whole tournament again is quicker.
    const bool is_many = 8 * changed.size() >= slots();
    for (const std::size_t slot : changed) {
      if (is_many && slot < slots()) {
        times_[slots() + slot] = time_of(slot);
      } else {
        set(slot, time_of(slot));
      }
    }
    if (is_many) {
      play_all();
    }
  }

  /// Clears each slot due by `time` and passes it to `take`, which must leave the agenda alone.
  template <class Take>
  void take_due(double time, const Take& take) {
    if (earliest() <= time) {
      take_below(1, time, take);
    }
  }

 private:
  [[nodiscard]] std::size_t slots() const { return times_.size() / 2; }

  void grow(std::size_t count) {
    std::vector<double> times(2 * count, never);
    std::copy_n(&times_[slots()], slots(), &times[count]);
    times_.swap(times);
    play_all();
  }

  void play_all() {
    for (std::size_t node = slots() - 1; node > 0; --node) {
      times_[node] = std::min(times_[2 * node], times_[2 * node + 1]);
    }
  }

  template <class Take>
  void take_below(std::size_t top, double time, const Take& take) {
    // Down to where the due slots part ways, with no branch that depends on the side taken.
    std::size_t node = top;
    while (node < slots() && std::max(times_[2 * node], times_[2 * node + 1]) > time) {
      node = 2 * node + (times_[2 * node] > time ? 1 : 0);
    }
    double left = never;
    if (node < slots()) {
      take_below(2 * node, time, take);
      take_below(2 * node + 1, time, take);
      left = std::min(times_[2 * node], times_[2 * node + 1]);
    } else {
      take(node - slots());
    }
    for (; node >= top; node /= 2) {
      times_[node] = left;
      left = std::min(left, times_[node ^ 1U]);
    }
  }

  /// Node n holds the earlier of nodes 2n and 2n + 1. The slots are the second half.
  std::vector<double> times_ = std::vector<double>(64, never);
};

}  // namespace fabricast
