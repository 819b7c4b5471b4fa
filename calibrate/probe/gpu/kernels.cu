#include "kernels.hpp"

namespace fabricast::probe {
namespace {

constexpr int threads = 512;
constexpr int pattern_blocks = 512;
constexpr int loads_in_flight = 4;
static_assert(bytes_per_copy_block == sizeof(uint4) * threads * loads_in_flight);

__device__ std::size_t first_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::size_t grid_size() { return std::size_t{gridDim.x} * blockDim.x; }

__device__ unsigned hash16(int seed, std::size_t index) {
  unsigned bits =
      static_cast<unsigned>(index) * 0x9e3779b1U + static_cast<unsigned>(seed) * 0x7f4a7c15U;
  bits ^= bits >> 15;
  return (bits * 0x85ebca6bU) >> 16;
}

/// Never zero for a seed or more, so that bytes that did not arrive cannot pass.
__device__ float value_at(Pattern pattern, std::size_t index) {
  unsigned sum = 0;
  for (int i = 0; i < pattern.seeds; ++i) {
    sum += 1 + hash16(pattern.first_seed + i, pattern.offset + index);
  }
  return static_cast<float>(sum);
}

__global__ void fill(float* data, std::size_t count, Pattern pattern) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    data[i] = value_at(pattern, i);
  }
}

__global__ void compare(const float* data, std::size_t count, Pattern pattern, int* differs) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    if (data[i] != value_at(pattern, i)) {
      *differs = 1;
      return;
    }
  }
}

__global__ void fill_halves(unsigned short* data, std::size_t count) {
  for (std::size_t i = first_index(); i < count; i += grid_size()) {
    data[i] = static_cast<unsigned short>(0x3c00U | (hash16(0, i) & 0x83ffU));
  }
}

__global__ void gate(const volatile int* open) {
  constexpr long long most_cycles = 100'000'000;
  const long long start = clock64();
  while (*open == 0 && clock64() - start < most_cycles) {
  }
}

/// Several loads go out before the first store, or a slow link would sit idle between them.
__global__ void __launch_bounds__(threads)
    copy(uint4* __restrict__ to, const uint4* __restrict__ from, std::size_t count) {
  const std::size_t stride = grid_size();
  std::size_t i = first_index();
  for (; i + (loads_in_flight - 1) * stride < count; i += loads_in_flight * stride) {
    uint4 held[loads_in_flight];
#pragma unroll
    for (int j = 0; j < loads_in_flight; ++j) {
      held[j] = from[i + j * stride];
    }
#pragma unroll
    for (int j = 0; j < loads_in_flight; ++j) {
      to[i + j * stride] = held[j];
    }
  }
  for (; i < count; i += stride) {
    to[i] = from[i];
  }
}

__global__ void chase(const volatile unsigned* zeros, unsigned count, int loads, unsigned* sink) {
  // Each load has a cache line of its own.
  constexpr unsigned step = 64;
  unsigned at = 0;
  for (int i = 0; i < loads; ++i) {
    at += step + zeros[at];
    at = at < count ? at : 0;
  }
  if (at % step != 0) {
    *sink = at;
  }
}

}  // namespace

cudaError_t launch_fill(float* data, std::size_t count, Pattern pattern) {
  fill<<<pattern_blocks, threads>>>(data, count, pattern);
  return cudaGetLastError();
}

cudaError_t launch_compare(const float* data, std::size_t count, Pattern pattern, int* differs) {
  compare<<<pattern_blocks, threads>>>(data, count, pattern, differs);
  return cudaGetLastError();
}

cudaError_t launch_fill_halves(unsigned short* data, std::size_t count) {
  fill_halves<<<pattern_blocks, threads>>>(data, count);
  return cudaGetLastError();
}

cudaError_t launch_gate(const int* open, cudaStream_t stream) {
  gate<<<1, 1, 0, stream>>>(open);
  return cudaGetLastError();
}

cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, int blocks,
                        cudaStream_t stream) {
  copy<<<blocks, threads, 0, stream>>>(static_cast<uint4*>(to), static_cast<const uint4*>(from),
                                       bytes / sizeof(uint4));
  return cudaGetLastError();
}

cudaError_t launch_chase(const unsigned* zeros, unsigned count, int loads, unsigned* sink,
                         cudaStream_t stream) {
  chase<<<1, 1, 0, stream>>>(zeros, count, loads, sink);
  return cudaGetLastError();
}

}  // namespace fabricast::probe
