#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

// A schedule says which bytes each rank sends where, and what is done with them. It knows nothing
// of time. Its workers stand for thread blocks: each runs its steps in order on a private view of
// its rank's buffer, and messages between two workers arrive in the order sent. Workers share
// nothing else, so a schedule gives the same result however it is timed.
namespace fabricast {

/// Positions in a rank's buffer, in bytes.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }

  /// Shares `first` up to `last` of `count` shares that differ by at most a byte.
  [[nodiscard]] Range shares(int first, int last, int count) const {
    const auto edge = [&](std::int64_t i) {
      return begin + size() / count * i + std::min(i, size() % count);
    };
    return {edge(first), edge(last)};
  }
  [[nodiscard]] Range share(int index, int count) const { return shares(index, index + 1, count); }

  /// One of `count` pieces, of which the last is short if `count` is not whole.
  [[nodiscard]] Range piece(int index, double count) const {
    const auto edge = [&](int i) {
      return i >= count
                 ? end
                 : begin + static_cast<std::int64_t>(static_cast<double>(size()) * i / count);
    };
    return {edge(index), edge(index + 1)};
  }
};

/// How many calls of Range::piece cover a range.
inline int whole_pieces(double count) { return static_cast<int>(std::ceil(count)); }

/// Who moves a message's bytes. Both ends name the same carrier.
enum class Carrier : std::uint8_t {
  /// The sender writes them.
  pushed,
  /// The receiver reads them.
  pulled,
  /// The receiver has a switch read and sum all such messages of its step.
  switch_reduced,
  /// The sender writes all such messages of its step once, and a switch copies them.
  multicast
};

struct Message {
  /// The worker at the other end.
  int peer = 0;
  Range bytes;
  Carrier carrier = Carrier::pushed;
  /// On receipt: add to what is there, instead of replacing it.
  bool reduce = false;
  /// On receipt: these bytes now hold the rank's final result.
  bool result = false;
};

/// Waits for all its receives, applies them in order, then sends.
struct Step {
  std::vector<Message> receives;
  std::vector<Message> sends;
};

struct Worker {
  int rank = 0;
  int steps = 0;
  /// How many channels' threads it has. Channels that do the same work are one worker.
  double channels = 1;
  /// An earlier worker whose threads it shares, or -1.
  int shares_threads_of = -1;
  /// The NIC that the library planned for its messages, or -1.
  int nic = -1;
};

class Schedule {
 public:
  virtual ~Schedule() = default;

  [[nodiscard]] const std::vector<Worker>& workers() const { return workers_; }

  /// Steps are made on demand, because a large ring has millions. `out` keeps its memory.
  void make_step(int worker, int index, Step& out) const {
    out.receives.clear();
    out.sends.clear();
    fill(worker, index, out);
  }

  /// Steps that tell a worker's whole work, given a buffer of whole grains: its other steps repeat
  /// these, with sizes that follow from the job alone. By default all of them.
  [[nodiscard]] virtual std::vector<int> telling_steps(int worker) const {
    std::vector<int> all(workers_[worker].steps);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  /// A buffer that is a multiple of this many bytes divides evenly among the workers.
  [[nodiscard]] virtual std::int64_t grain() const { return 1; }

 protected:
  void add_worker(Worker worker) { workers_.push_back(worker); }

 private:
  virtual void fill(int worker, int index, Step& step) const = 0;

  std::vector<Worker> workers_;
};

}  // namespace fabricast
