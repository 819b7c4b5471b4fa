#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "../measure/device.hpp"

namespace fabricast::probe {

struct Session {
  std::string output;
  bool quick = false;
  /// For one test, with the start of CUDA and NCCL if it is its process's first.
  std::chrono::milliseconds timeout = std::chrono::minutes(2);
  /// Called only in child processes.
  std::function<std::unique_ptr<Device>()> make_device;
  /// Told of each test as it starts, and of each failure.
  std::function<void(std::size_t done, std::size_t total, const std::string& series)> progress;
  std::function<void(const std::string&)> warn;
};

struct Outcome {
  std::size_t measured = 0;
  /// Tests that failed, hung or delivered wrong bytes.
  std::size_t failed = 0;
  bool interrupted = false;
};

/// Measures the machine, and replaces the output file after every test. Throws NoGpu, or another
/// exception if the machine cannot be described or the file cannot be written.
Outcome run_session(const Session& session);

}  // namespace fabricast::probe
