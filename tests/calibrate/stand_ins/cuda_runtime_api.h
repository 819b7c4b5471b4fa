#pragma once

#include <cstddef>
#include <cstdlib>

// As much of CUDA's runtime as the probe's collectives use. Every call succeeds at once, but a stream
// stays busy while the stand-in for NCCL has a kernel spinning on it.

enum cudaError_t { cudaSuccess, cudaErrorNotReady };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
inline constexpr unsigned cudaStreamNonBlocking = 1, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2;

struct StandInHandle {
  bool spinning = false;
};
using cudaStream_t = StandInHandle*;
using cudaEvent_t = StandInHandle*;
using cudaGraph_t = StandInHandle*;
using cudaGraphExec_t = StandInHandle*;

inline cudaError_t stand_in_create(StandInHandle** handle) {
  *handle = new StandInHandle;
  return cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(StandInHandle* handle) {
  delete handle;
  return cudaSuccess;
}
inline constexpr auto cudaEventCreate = stand_in_create;
inline constexpr auto cudaEventDestroy = cudaStreamDestroy, cudaGraphDestroy = cudaStreamDestroy,
                      cudaGraphExecDestroy = cudaStreamDestroy;
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return stand_in_create(stream); }
inline cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) { return stand_in_create(graph); }
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* replay, cudaGraph_t, int) {
  return stand_in_create(replay);
}

inline cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  *memory = std::calloc(bytes, 1);
  return cudaSuccess;
}
inline cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}
inline cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) { return cudaMalloc(memory, bytes); }
inline constexpr auto cudaFreeHost = cudaFree;

inline cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return stream->spinning ? cudaErrorNotReady : cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 1;
  return cudaSuccess;
}
inline const char* cudaGetErrorString(cudaError_t) { return "not ready"; }

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceDisablePeerAccess(int) { return cudaSuccess; }
inline cudaError_t cudaMemcpy(void*, const void*, std::size_t, cudaMemcpyKind) { return cudaSuccess; }
inline cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) { return cudaSuccess; }
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return cudaSuccess; }
