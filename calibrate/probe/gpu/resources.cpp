#include "resources.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

#include <sched.h>

namespace fabricast::probe {
namespace {

/// Linux takes new pages from the NUMA node that the thread runs on. Unlike a memory policy, this
/// needs no privilege in a container.
class RunningOn {
 public:
  explicit RunningOn(const std::vector<int>& cpus) : moved_(!cpus.empty()) {
    cpu_set_t wanted;
    CPU_ZERO(&wanted);
    for (const int cpu : cpus) {
      CPU_SET(cpu, &wanted);
    }
    if (moved_ && (sched_getaffinity(0, sizeof before_, &before_) != 0 ||
                   sched_setaffinity(0, sizeof wanted, &wanted) != 0)) {
      throw std::runtime_error("cannot place memory beside CPU " + std::to_string(cpus.front()) +
                               "; give the job CPUs on every NUMA node");
    }
  }
  RunningOn(const RunningOn&) = delete;
  RunningOn& operator=(const RunningOn&) = delete;
  ~RunningOn() {
    if (moved_) {
      sched_setaffinity(0, sizeof before_, &before_);
    }
  }

 private:
  bool moved_;
  cpu_set_t before_{};
};

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  return Event(event);
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
  }
}

void use_gpu(int ordinal) { check(cudaSetDevice(ordinal), "cudaSetDevice"); }

Buffer Buffer::on_gpu(int ordinal, std::size_t bytes) {
  use_gpu(ordinal);
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc");
  Buffer buffer({memory, Releaser<cudaFree>()}, ordinal, bytes);
  buffer.clear();
  return buffer;
}

Buffer Buffer::on_host(int ordinal, std::size_t bytes, const std::vector<int>& cpus) {
  use_gpu(ordinal);
  const RunningOn node(cpus);
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
        "cudaHostAlloc");
  std::memset(memory, 0, bytes);
  return {{memory, Releaser<cudaFreeHost>()}, ordinal, bytes};
}

void Buffer::fill(Pattern pattern) const {
  use_gpu(ordinal_);
  check(launch_fill(data(), floats_, pattern), "the fill kernel");
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

bool Buffer::holds(Pattern pattern, std::size_t first, std::size_t count) const {
  const Buffer verdict = on_gpu(ordinal_, sizeof(int));
  check(launch_compare(data() + first, count, pattern, verdict.data<int>()), "the compare kernel");
  int differs = 0;
  check(cudaMemcpy(&differs, verdict.data(), sizeof differs, cudaMemcpyDeviceToHost), "cudaMemcpy");
  return differs == 0;
}

TimedStream::TimedStream(int ordinal) : ordinal_(ordinal) {
  use_gpu(ordinal);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  stream_.reset(stream);
  start_ = make_event();
  stop_ = make_event();
}

cudaStream_t TimedStream::use() const {
  use_gpu(ordinal_);
  return stream_.get();
}

void TimedStream::record_start() const {
  check(cudaEventRecord(start_.get(), use()), "cudaEventRecord");
}
void TimedStream::record_stop() const {
  check(cudaEventRecord(stop_.get(), use()), "cudaEventRecord");
}
void TimedStream::wait() const { check(cudaStreamSynchronize(use()), "cudaStreamSynchronize"); }

bool TimedStream::is_idle() const {
  const cudaError_t status = cudaStreamQuery(use());
  check(status == cudaErrorNotReady ? cudaSuccess : status, "cudaStreamQuery");
  return status == cudaSuccess;
}

Microseconds TimedStream::elapsed() const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
  return std::chrono::duration<double, std::milli>(milliseconds);
}

void PeerAccess::enable(int a, int b) {
  // One call grants one direction, and repeating it is an error.
  for (const auto& pair : {std::pair(a, b), std::pair(b, a)}) {
    if (std::find(enabled_.begin(), enabled_.end(), pair) == enabled_.end()) {
      use_gpu(pair.first);
      check(cudaDeviceEnablePeerAccess(pair.second, 0), "cudaDeviceEnablePeerAccess");
      enabled_.push_back(pair);
    }
  }
}

PeerAccess::~PeerAccess() {
  for (const auto& [gpu, peer] : enabled_) {
    Releaser<cudaSetDevice>()(gpu);
    Releaser<cudaDeviceDisablePeerAccess>()(peer);
  }
}

}  // namespace fabricast::probe
