#pragma once

#include <random>

namespace fabricast::testing {

/// The same draws with every standard library.
class Dice {
 public:
  explicit Dice(int seed) : generator_(seed) {}
  int below(int count) { return static_cast<int>(generator_() % count); }
  double between(double low, double high) {
    return low + (high - low) * below(1 << 30) / (1 << 30);
  }

 private:
  std::mt19937 generator_;
};

}  // namespace fabricast::testing
