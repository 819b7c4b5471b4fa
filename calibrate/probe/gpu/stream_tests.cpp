#include "stream_tests.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <string>

#include <cublas_v2.h>

#include "resources.hpp"

namespace fabricast::probe {
namespace {

/// Work for one stream. `enqueue` is called with the stream's GPU as the current one.
struct Lane {
  int ordinal = 0;
  std::function<void(cudaStream_t)> enqueue;
};

/// Runs lanes side by side. They wait behind a gate until all their work is queued, so that they
/// start together and the cost of queueing is not timed.
class Race {
 public:
  Race(std::vector<Lane> lanes, int steps)
      : lanes_(std::move(lanes)),
        steps_(steps),
        gate_(Buffer::on_host(lanes_.at(0).ordinal, sizeof(int), {})) {
    streams_.reserve(lanes_.size());
    for (const Lane& lane : lanes_) {
      streams_.emplace_back(lane.ordinal);
    }
  }

  /// Each sample is a lane's time for all its steps, divided by `divisor`.
  Timings time(int rounds, int divisor) const {
    // The first run has no gate: it may load kernels, and loading waits for running ones.
    enqueue_steps();
    wait();
    // Idle clocks and links take some milliseconds to speed up.
    const auto warm = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    while (std::chrono::steady_clock::now() < warm) {
      run_round();
    }
    Timings timings{.samples = std::vector<std::vector<Microseconds>>(lanes_.size())};
    for (int round = 0; round < rounds; ++round) {
      run_round();
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        timings.samples[i].push_back(streams_[i].elapsed() / divisor);
      }
    }
    return timings;
  }

 private:
  void enqueue_steps() const {
    for (int step = 0; step < steps_; ++step) {
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        lanes_[i].enqueue(streams_[i].use());
      }
    }
  }

  void wait() const {
    for (const TimedStream& stream : streams_) {
      stream.wait();
    }
  }

  void run_round() const {
    const std::atomic_ref<int> open(*gate_.data<int>());
    open = 0;
    for (const TimedStream& stream : streams_) {
      check(launch_gate(gate_.data<int>(), stream.use()), "the gate kernel");
      stream.record_start();
    }
    enqueue_steps();
    for (const TimedStream& stream : streams_) {
      stream.record_stop();
    }
    open = 1;
    wait();
  }

  std::vector<Lane> lanes_;
  int steps_;
  Buffer gate_;
  std::vector<TimedStream> streams_;
};

const GpuHandle& mover_of(const GpuHandles& gpus, const Flow& flow) {
  return gpus.at(flow.src == host ? flow.dst : flow.src);
}

/// The memory at one `end` of a flow.
Buffer buffer_at(const GpuHandles& gpus, const Flow& flow, int end, std::size_t bytes) {
  return end == host ? Buffer::on_host(mover_of(gpus, flow).ordinal, bytes,
                                       gpus.at(flow.host_near).near_cpus)
                     : Buffer::on_gpu(gpus.at(end).ordinal, bytes);
}

void enqueue_copy(const GpuHandles& gpus, const Copy& test, const Flow& flow, void* to,
                  const void* from, cudaStream_t stream) {
  if (test.by_kernel) {
    // One block on each multiprocessor leaves room for a second flow of the same GPU.
    check(launch_copy(to, from, test.bytes, mover_of(gpus, flow).multiprocessors, stream),
          "the copy kernel");
  } else if (flow.between_gpus()) {
    check(cudaMemcpyPeerAsync(to, gpus[flow.dst].ordinal, from, gpus[flow.src].ordinal, test.bytes,
                              stream),
          "cudaMemcpyPeerAsync");
  } else {
    check(cudaMemcpyAsync(to, from, test.bytes, cudaMemcpyDefault, stream), "cudaMemcpyAsync");
  }
}

Timings time_copies(const GpuHandles& gpus, const Copy& test, int rounds, int divisor) {
  std::vector<Buffer> targets;
  std::vector<Lane> lanes;
  PeerAccess access;
  for (const Flow& flow : test.flows) {
    const Buffer from = buffer_at(gpus, flow, flow.src, test.bytes);
    const Buffer to = buffer_at(gpus, flow, flow.dst, test.bytes);
    from.fill({.first_seed = static_cast<int>(targets.size())});
    targets.push_back(to);
    if (test.p2p && flow.between_gpus()) {
      access.enable(gpus[flow.src].ordinal, gpus[flow.dst].ordinal);
    }
    lanes.push_back(
        {mover_of(gpus, flow).ordinal, [&gpus, &test, flow, from, to](cudaStream_t stream) {
           enqueue_copy(gpus, test, flow, to.data(), from.data(), stream);
         }});
  }
  Timings timings = Race(lanes, test.copies).time(rounds, divisor);
  // Behind a translating IOMMU, peer copies can vanish and still report success.
  timings.verified = true;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    timings.verified = *timings.verified && targets[i].holds({.first_seed = static_cast<int>(i)});
  }
  return timings;
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string(call) + ": " + cublasGetStatusString(status));
  }
}

Buffer matrix_of_halves(int ordinal, int rows, int columns) {
  const std::size_t count = static_cast<std::size_t>(rows) * columns;
  Buffer matrix = Buffer::on_gpu(ordinal, count * sizeof(unsigned short));
  check(launch_fill_halves(matrix.data<unsigned short>(), count), "the fill kernel");
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return matrix;
}

}  // namespace

Timings time_on(const GpuHandles& gpus, const Copy& test, int rounds) {
  return time_copies(gpus, test, rounds, 1);
}

Timings time_on(const GpuHandles& gpus, const CopyLatency& test, int rounds) {
  const Copy tiny{.flows = {{test.src, test.dst}}, .bytes = 16, .copies = 100, .p2p = test.p2p};
  return time_copies(gpus, tiny, rounds, tiny.copies);
}

Timings time_on(const GpuHandles& gpus, const ReadLatency& test, int rounds) {
  constexpr unsigned count = 1U << 18U;
  constexpr int loads = 4000;
  const int reader = gpus.at(test.dst).ordinal;
  const Buffer zeros =
      buffer_at(gpus, {test.src, test.dst, test.dst}, test.src, count * sizeof(unsigned));
  const Buffer sink = Buffer::on_gpu(reader, sizeof(unsigned));
  PeerAccess access;
  if (test.src != host) {
    access.enable(reader, gpus.at(test.src).ordinal);
  }
  const auto chase = [&](cudaStream_t stream) {
    check(launch_chase(zeros.data<unsigned>(), count, loads, sink.data<unsigned>(), stream),
          "the latency kernel");
  };
  return Race({{reader, chase}}, 1).time(rounds, loads);
}

Timings time_on(const GpuHandles& gpus, const LocalCopy& test, int rounds) {
  constexpr int copies = 8;
  const int ordinal = gpus.at(test.gpu).ordinal;
  const Buffer from = Buffer::on_gpu(ordinal, test.bytes);
  const Buffer to = Buffer::on_gpu(ordinal, test.bytes);
  from.fill({});
  const auto blocks = static_cast<int>(std::max<std::size_t>(1, test.bytes / bytes_per_copy_block));
  const auto copy = [&](cudaStream_t stream) {
    check(launch_copy(to.data(), from.data(), test.bytes, blocks, stream), "the copy kernel");
  };
  Timings timings = Race({{ordinal, copy}}, copies).time(rounds, copies);
  timings.verified = to.holds({});
  return timings;
}

Timings time_on(const GpuHandles& gpus, const Gemm& test, int rounds) {
  constexpr int products = 20;
  constexpr int ampere = 80;
  const GpuHandle& gpu = gpus.at(test.gpu);
  const cudaDataType_t type = gpu.compute_capability >= ampere ? CUDA_R_16BF : CUDA_R_16F;
  const Buffer inputs = matrix_of_halves(gpu.ordinal, test.m, test.k);
  const Buffer weights = matrix_of_halves(gpu.ordinal, test.n, test.k);
  const Buffer outputs = matrix_of_halves(gpu.ordinal, test.m, test.n);
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "cublasCreate");
  // A linear layer as frameworks store it, row by row, which cuBLAS sees as its transpose.
  const auto multiply = [&](cudaStream_t stream) {
    const float one = 1;
    const float zero = 0;
    check_cublas(cublasSetStream(handle, stream), "cublasSetStream");
    check_cublas(
        cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, test.n, test.m, test.k, &one, weights.data(),
                     type, test.k, inputs.data(), type, test.k, &zero, outputs.data(), type, test.n,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  };
  // The handle goes before the stream that it refers to.
  const Race race({{gpu.ordinal, multiply}}, products);
  Timings timings = race.time(rounds, products);
  check_cublas(cublasDestroy(handle), "cublasDestroy");
  return timings;
}

}  // namespace fabricast::probe
