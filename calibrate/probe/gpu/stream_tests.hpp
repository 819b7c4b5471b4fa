#pragma once

#include <vector>

#include "../measure/device.hpp"

// The tests that one thread runs on CUDA streams: everything but the collectives.
namespace fabricast::probe {

/// What these need to know about one of the probe's GPUs.
struct GpuHandle {
  int ordinal = 0;
  int multiprocessors = 0;
  int compute_capability = 0;
  /// Those of its NUMA node; none if the machine has only one.
  std::vector<int> near_cpus;
};
using GpuHandles = std::vector<GpuHandle>;

Timings time_on(const GpuHandles& gpus, const Copy& test, int rounds);
Timings time_on(const GpuHandles& gpus, const CopyLatency& test, int rounds);
Timings time_on(const GpuHandles& gpus, const ReadLatency& test, int rounds);
Timings time_on(const GpuHandles& gpus, const LocalCopy& test, int rounds);
Timings time_on(const GpuHandles& gpus, const Gemm& test, int rounds);

}  // namespace fabricast::probe
