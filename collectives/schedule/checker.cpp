#include "collectives/schedule/checker.hpp"

#include <deque>
#include <map>
#include <stdexcept>

#include <fmt/core.h>

namespace fabricast {
namespace {

/// The sorted input bytes that were added up, each as rank * size + position.
using Sum = std::vector<std::int64_t>;
using Buffer = std::vector<Sum>;

struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class SymbolicRun {
 public:
  SymbolicRun(const Schedule& schedule, const Job& job)
      : schedule_(schedule),
        job_(job),
        size_(job.buffer.size()),
        results_(job.ranks, Buffer(size_)),
        steps_done_(schedule.workers().size()) {
    for (const Worker& worker : schedule.workers()) {
      Buffer& view = views_.emplace_back(size_);
      for (std::int64_t position = 0; position < size_; ++position) {
        view[position] = input(worker.rank, position);
      }
    }
  }

  void run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (int worker = 0; worker < std::ssize(views_); ++worker) {
        while (try_step(worker)) {
          moved = true;
        }
      }
    }
    for (std::size_t worker = 0; worker < views_.size(); ++worker) {
      if (steps_done_[worker] < schedule_.workers()[worker].steps) {
        throw Fault(
            fmt::format("worker {} waits for ever in step {}", worker, steps_done_[worker]));
      }
    }
    for (const auto& [ends, queue] : in_flight_) {
      if (!queue.empty()) {
        throw Fault(
            fmt::format("worker {} never reads a message from worker {}", ends.second, ends.first));
      }
    }
  }

  /// Results are in place: a byte that no step marks as one keeps its input.
  void check_results() const {
    for (int rank = 0; rank < job_.ranks; ++rank) {
      for (std::int64_t position = 0; position < size_; ++position) {
        const Sum& written = results_[rank][position];
        const Sum wanted = expected(rank, position);
        if (!wanted.empty() && wanted != (written.empty() ? input(rank, position) : written)) {
          throw Fault(fmt::format("rank {} ends with the wrong value in byte {}", rank, position));
        }
      }
    }
  }

 private:
  struct Sent {
    Carrier carrier;
    Buffer bytes;
  };

  [[nodiscard]] Sum input(std::int64_t rank, std::int64_t position) const {
    return {rank * size_ + position};
  }

  [[nodiscard]] int owner_of(std::int64_t position) const {
    int owner = 0;
    while (job_.buffer.share(owner, job_.ranks).end <= position) {
      ++owner;
    }
    return owner;
  }

  /// Empty where the operation leaves a byte undefined.
  [[nodiscard]] Sum expected(int rank, std::int64_t position) const {
    const int n = job_.ranks;
    Sum total(n);
    for (int each = 0; each < n; ++each) {
      total[each] = input(each, position).front();
    }
    const std::int64_t block = size_ / n;
    switch (job_.operation) {
      case Operation::all_reduce:
        return total;
      case Operation::all_gather:
        return input(owner_of(position), position);
      case Operation::reduce_scatter:
        return owner_of(position) == rank ? total : Sum();
      case Operation::all_to_all:
        return position < block * n ? input(position / block, rank * block + position % block)
                                    : Sum();
      case Operation::broadcast:
        return input(0, position);
      case Operation::reduce:
        return rank == 0 ? total : Sum();
      case Operation::send_recv:
        return input((rank + n - 1) % n, position);
      case Operation::send:
        break;
    }
    return input(rank == 1 ? 0 : rank, position);
  }

  bool try_step(int worker) {
    if (steps_done_[worker] == schedule_.workers()[worker].steps) {
      return false;
    }
    schedule_.make_step(worker, steps_done_[worker], step_);
    std::map<int, std::size_t> awaited;
    for (const Message& message : step_.receives) {
      if (++awaited[message.peer] > in_flight_[{message.peer, worker}].size()) {
        return false;
      }
    }
    for (const Message& message : step_.receives) {
      receive(worker, message);
    }
    for (const Message& message : step_.sends) {
      const auto view = views_[worker].begin();
      in_flight_[{worker, message.peer}].push_back(
          {message.carrier, Buffer(view + message.bytes.begin, view + message.bytes.end)});
    }
    ++steps_done_[worker];
    return true;
  }

  void receive(int worker, const Message& message) {
    std::deque<Sent>& queue = in_flight_[{message.peer, worker}];
    const Sent sent = std::move(queue.front());
    queue.pop_front();
    if (std::ssize(sent.bytes) != message.bytes.size() || sent.carrier != message.carrier) {
      throw Fault(fmt::format("workers {} and {} disagree about a message", message.peer, worker));
    }
    std::int64_t position = message.bytes.begin;
    for (const Sum& arrived : sent.bytes) {
      Sum& held = views_[worker][position];
      if (!message.reduce) {
        held.clear();
      }
      held.insert(held.end(), arrived.begin(), arrived.end());
      std::sort(held.begin(), held.end());
      Sum& result = results_[schedule_.workers()[worker].rank][position];
      if (message.result && !result.empty()) {
        throw Fault(fmt::format("worker {} writes result byte {} again", worker, position));
      }
      if (message.result) {
        result = held;
      }
      ++position;
    }
  }

  const Schedule& schedule_;
  Job job_;
  std::int64_t size_;
  std::vector<Buffer> views_;
  std::vector<Buffer> results_;
  std::vector<int> steps_done_;
  std::map<std::pair<int, int>, std::deque<Sent>> in_flight_;
  Step step_;
};

}  // namespace

std::optional<std::string> find_fault(const Schedule& schedule, const Job& job) {
  try {
    SymbolicRun run(schedule, job);
    run.run();
    run.check_results();
  } catch (const Fault& fault) {
    return fault.what();
  }
  return std::nullopt;
}

}  // namespace fabricast
