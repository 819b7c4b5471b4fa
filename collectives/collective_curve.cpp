#include "collectives/collective_curve.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace fabricast {
namespace {

/// The grid has the sizes 2^k and 1.5 * 2^k, from 256 bytes to 8 TiB.
constexpr int lowest_exponent = 8;
constexpr int grid_points = 71;

Bytes grid_size(int point) {
  return bytes(std::ldexp(point % 2 == 0 ? 1 : 1.5, lowest_exponent + point / 2));
}

/// The cell from this point to the next holds `size`, or is the nearest that does.
int cell_of(Bytes size) {
  int exponent = 0;
  const double mantissa = std::frexp(in_bytes(size), &exponent);
  return std::clamp(2 * (exponent - 1 - lowest_exponent) + (mantissa >= 0.75 ? 1 : 0), 0,
                    grid_points - 2);
}

struct Sample {
  Bytes size;
  CollectiveResult result;
};

bool same_method(const Sample& a, const Sample& b) {
  return a.result.algorithm == b.result.algorithm && a.result.protocol == b.result.protocol;
}

/// A value made on first use. std::call_once hangs on some platforms after a call that threw.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make make) {
    if (!made_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(mutex_);
      if (!made_.load(std::memory_order_relaxed)) {
        value_ = make();
        made_.store(true, std::memory_order_release);
      }
    }
    return value_;
  }

 private:
  std::atomic<bool> made_ = false;
  std::mutex mutex_;
  T value_;
};

}  // namespace

struct CollectiveCurve::State {
  Communicator communicator;
  Operation operation;
  std::array<Lazy<Sample>, grid_points> points;
  std::array<Lazy<std::vector<Sample>>, grid_points> cells;

  State(Communicator set_up, Operation wanted)
      : communicator(std::move(set_up)), operation(wanted) {}

  [[nodiscard]] Sample sample(Bytes size) const {
    return {size, communicator.run(operation, size)};
  }

  /// Time jumps where the library changes method, so such a place is narrowed down.
  std::vector<Sample> sample_cell(int cell) {
    constexpr int halvings = 5;
    std::vector<Sample> samples;
    for (const int point : {cell, cell + 1}) {
      samples.push_back(points[point].get([&] { return sample(grid_size(point)); }));
    }
    for (int halving = 0; halving < halvings; ++halving) {
      const auto jump = std::ranges::adjacent_find(samples, std::not_fn(same_method));
      if (jump == samples.end()) {
        break;
      }
      samples.insert(jump + 1, sample((jump->size + (jump + 1)->size) / 2));
    }
    return samples;
  }

  /// The two samples around `size`.
  std::pair<const Sample&, const Sample&> around(Bytes size) {
    const int cell = cell_of(size);
    const std::vector<Sample>& samples = cells[cell].get([&] { return sample_cell(cell); });
    std::size_t upper = 1;
    while (upper + 1 < samples.size() && samples[upper].size <= size) {
      ++upper;
    }
    return {samples[upper - 1], samples[upper]};
  }
};

CollectiveCurve::CollectiveCurve(Communicator communicator, Operation operation)
    : state_(std::make_unique<State>(std::move(communicator), operation)) {}

CollectiveCurve::~CollectiveCurve() = default;

Duration CollectiveCurve::time(Bytes size, std::optional<int> group) const {
  const auto [below, above] = state_->around(size);
  const double along = std::max(0.0, (size - below.size) / (above.size - below.size));
  const auto time_of = [&](const Sample& sample) {
    return group ? sample.result.group_times.at(*group) : sample.result.time;
  };
  return time_of(below) + (time_of(above) - time_of(below)) * along;
}

const CollectiveResult& CollectiveCurve::nearest(Bytes size) const {
  const auto [below, above] = state_->around(size);
  return (size - below.size <= above.size - size ? below : above).result;
}

struct CollectiveCache::State {
  struct SetUp {
    std::vector<GpuList> groups;
    CollectiveSettings settings;
    Communicator communicator;
    std::map<Operation, CollectiveCurve> curves;
  };

  Fabric fabric;
  std::mutex mutex;
  std::list<SetUp> set_ups;

  explicit State(Fabric cached) : fabric(std::move(cached)) {}
};

CollectiveCache::CollectiveCache(Fabric fabric)
    : state_(std::make_unique<State>(std::move(fabric))) {}

CollectiveCache::~CollectiveCache() = default;

const Fabric& CollectiveCache::fabric() const { return state_->fabric; }

const CollectiveCurve& CollectiveCache::curve(const std::vector<GpuList>& groups,
                                              const CollectiveSettings& settings,
                                              Operation operation) const {
  const std::scoped_lock lock(state_->mutex);
  auto set_up = std::ranges::find_if(state_->set_ups, [&](const State::SetUp& known) {
    return known.groups == groups && known.settings == settings;
  });
  if (set_up == state_->set_ups.end()) {
    set_up = state_->set_ups.insert(
        set_up, {groups, settings, Communicator(state_->fabric, groups, settings), {}});
  }
  return set_up->curves.try_emplace(operation, set_up->communicator, operation).first->second;
}

}  // namespace fabricast
