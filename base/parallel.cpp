#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace fabricast {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job,
                  const Workers& workers) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  std::size_t failed_index = count;
  std::exception_ptr failure;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        job(index);
        if (workers.progress) {
          const std::scoped_lock lock(mutex);
          workers.progress(++done, count);
        }
      } catch (...) {
        const std::scoped_lock lock(mutex);
        next = count;
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  const std::size_t wanted = workers.threads > 0 ? static_cast<std::size_t>(workers.threads)
                                                 : std::thread::hardware_concurrency();
  std::vector<std::jthread> others;
  for (std::size_t i = 1; i < std::min(wanted, count); ++i) {
    others.emplace_back(work);
  }
  work();
  others.clear();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace fabricast
