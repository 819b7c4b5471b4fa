#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "base/stop.hpp"

namespace fabricast {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job,
                  const Workers& workers) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  std::map<std::size_t, std::exception_ptr> failures;
  const auto work = [&, callers_token = stop_token] {
    stop_token = callers_token;
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        stop_if_asked();
        job(index);
        if (const std::scoped_lock lock(mutex); workers.progress) {
          workers.progress(++done, count);
        }
      } catch (...) {
        const std::scoped_lock lock(mutex);
        next = count;
        failures[index] = std::current_exception();
      }
    }
  };
  const std::size_t wanted = workers.threads > 0 ? static_cast<std::size_t>(workers.threads)
                                                 : std::thread::hardware_concurrency();
  std::vector<std::jthread> others(std::max<std::size_t>(1, std::min(wanted, count)) - 1);
  std::ranges::generate(others, [&] { return std::jthread(work); });
  work();
  others.clear();
  if (!failures.empty()) {
    std::rethrow_exception(failures.begin()->second);
  }
}

}  // namespace fabricast
