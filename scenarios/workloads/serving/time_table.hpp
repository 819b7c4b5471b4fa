#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/quantity.hpp"

namespace fabricast {

/// GPU time by what it is spent on.
struct TimeSplit {
  Duration gemm;
  Duration attention;
  Duration collective_latency;
  Duration collective_bandwidth;
  /// Small kernels, and waiting for the CPU.
  Duration overhead;

  void add(const TimeSplit& other, double times) {
    gemm += other.gemm * times;
    attention += other.attention * times;
    collective_latency += other.collective_latency * times;
    collective_bandwidth += other.collective_bandwidth * times;
    overhead += other.overhead * times;
  }
  [[nodiscard]] Duration collectives() const { return collective_latency + collective_bandwidth; }
  [[nodiscard]] Duration total() const { return gemm + attention + collectives() + overhead; }
};

/// Time as a function of a count of tokens. It is evaluated as needed at eight nodes to an octave,
/// which are the floats with three bits of mantissa, and interpolated between them.
class TimeTable {
 public:
  /// An empty function takes no time.
  explicit TimeTable(std::function<TimeSplit(double)> function = {})
      : function_(std::move(function)) {}

  void add(double count, TimeSplit& sum) {
    if (count < 1 || !function_) {
      return;
    }
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(static_cast<float>(count)) - first_node;
    const std::uint32_t index = bits >> bits_below_node;
    const double beyond = (bits - (index << bits_below_node)) / double{1U << bits_below_node};
    sum.add(node(index), 1 - beyond);
    if (beyond > 0) {
      sum.add(node(index + 1), beyond);
    }
  }

 private:
  static constexpr int bits_below_node = 20;
  static constexpr auto first_node = std::bit_cast<std::uint32_t>(1.0F);

  const TimeSplit& node(std::uint32_t index) {
    if (index >= nodes_.size()) {
      nodes_.resize(index + 1);
    }
    if (!nodes_[index]) {
      nodes_[index] = function_(std::bit_cast<float>(first_node + (index << bits_below_node)));
    }
    return *nodes_[index];
  }

  std::function<TimeSplit(double)> function_;
  std::vector<std::optional<TimeSplit>> nodes_;
};

}  // namespace fabricast
