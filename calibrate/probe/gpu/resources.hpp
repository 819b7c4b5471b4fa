#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include "../measure/tests.hpp"
#include "kernels.hpp"

// CUDA's objects, with owners. Here a GPU is named by its CUDA ordinal.
namespace fabricast::probe {

/// Throws unless the call succeeded.
void check(cudaError_t status, const char* call);
void use_gpu(int ordinal);

/// A failed release stays behind as CUDA's last error, which is checked after each test. While an
/// error unwinds nothing is released: that could wait for a hung kernel, and the process is ending.
template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    if (std::uncaught_exceptions() == 0) {
      Release(handle);
    }
  }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// Memory of a GPU, or pinned host memory that every GPU can address.
class Buffer {
 public:
  /// These start as zeros. `bytes` is a multiple of 4.
  static Buffer on_gpu(int ordinal, std::size_t bytes);
  /// On the NUMA node of `cpus`, or anywhere if there are none. The GPU fills and checks it.
  static Buffer on_host(int ordinal, std::size_t bytes, const std::vector<int>& cpus);

  template <class Element = float>
  [[nodiscard]] Element* data() const {
    return static_cast<Element*>(memory_.get());
  }

  /// These wait for the GPU, which becomes the current one.
  void fill(Pattern pattern) const;
  void clear() const { fill({.seeds = 0}); }
  [[nodiscard]] bool holds(Pattern pattern) const { return holds(pattern, 0, floats_); }
  [[nodiscard]] bool holds(Pattern pattern, std::size_t first, std::size_t count) const;

 private:
  Buffer(std::shared_ptr<void> memory, int ordinal, std::size_t bytes)
      : memory_(std::move(memory)), ordinal_(ordinal), floats_(bytes / sizeof(float)) {}

  std::shared_ptr<void> memory_;
  int ordinal_;
  std::size_t floats_;
};

/// A stream, and the events that time it. All three must belong to one GPU.
class TimedStream {
 public:
  explicit TimedStream(int ordinal);

  [[nodiscard]] int ordinal() const { return ordinal_; }
  /// Makes its GPU the calling thread's current one.
  [[nodiscard]] cudaStream_t use() const;
  void record_start() const;
  void record_stop() const;
  void wait() const;
  [[nodiscard]] bool is_idle() const;
  /// Once it is idle.
  [[nodiscard]] Microseconds elapsed() const;

 private:
  int ordinal_;
  Stream stream_;
  Event start_;
  Event stop_;
};

/// Peer access in both directions, for as long as it lives.
class PeerAccess {
 public:
  PeerAccess() = default;
  PeerAccess(const PeerAccess&) = delete;
  PeerAccess& operator=(const PeerAccess&) = delete;
  ~PeerAccess();

  void enable(int a, int b);

 private:
  std::vector<std::pair<int, int>> enabled_;
};

}  // namespace fabricast::probe
