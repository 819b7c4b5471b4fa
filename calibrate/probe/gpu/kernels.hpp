#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

// Each function launches a kernel on the current device, and returns the launch's status.
namespace fabricast::probe {

/// Element i is the sum, over `seeds` seeds from `first_seed`, of a hash of the seed and
/// `offset` + i. These are whole numbers small enough for float sums to be exact in any order.
struct Pattern {
  int first_seed = 0;
  int seeds = 1;
  std::size_t offset = 0;
};

cudaError_t launch_fill(float* data, std::size_t count, Pattern pattern);
/// Sets `*differs` to 1 unless the data holds the pattern.
cudaError_t launch_compare(const float* data, std::size_t count, Pattern pattern, int* differs);
/// With bits that are ordinary numbers both as fp16 and as bf16. Zeros would draw less power, and
/// flatter a GEMM.
cudaError_t launch_fill_halves(unsigned short* data, std::size_t count);

/// Holds `stream` until `*open` is set, or for about 50 ms in case the host is stuck behind it.
cudaError_t launch_gate(const int* open, cudaStream_t stream);

/// What one block of the copy kernel moves in one pass.
inline constexpr std::size_t bytes_per_copy_block = 32768;
/// `bytes` is a multiple of 16.
cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, int blocks,
                        cudaStream_t stream);

/// Makes `loads` dependent loads from `count` zeros. `sink` is never written, but the compiler
/// cannot know that.
cudaError_t launch_chase(const unsigned* zeros, unsigned count, int loads, unsigned* sink,
                         cudaStream_t stream);

}  // namespace fabricast::probe
