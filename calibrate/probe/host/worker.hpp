#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <stdexcept>
#include <string>

#include <sys/types.h>

#include "../measure/tests.hpp"

// A hung kernel or collective cannot be cancelled, a CUDA error can spoil its whole process, and
// NCCL reads its settings once. So the GPUs are only ever used by child processes.
namespace fabricast::probe {

/// The user asked the program to stop.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// A worker threw, crashed or hung.
class WorkerFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// While it lives, Ctrl-C and its like wait to be read instead of ending the process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Readable once a signal has come.
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  sigset_t mask_before_{};
  int descriptor_ = -1;
};

/// A child process that sends messages. It is killed when this object or its parent ends.
class Worker {
 public:
  using Send = std::function<void(const std::string&)>;

  /// Runs `job` in the child, with `environment` added to the parent's.
  Worker(const Environment& environment, const std::function<void(const Send&)>& job,
         const StopSignals& stop);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// The next message. Throws WorkerFailed, Interrupted, or the job's own NoGpu.
  std::string receive(std::chrono::milliseconds timeout);

 private:
  std::string read_exactly(std::size_t count, std::chrono::milliseconds timeout);
  /// Kills the child if it still runs, and gives its status.
  int reap();

  const StopSignals& stop_;
  pid_t child_ = -1;
  int pipe_ = -1;
};

}  // namespace fabricast::probe
