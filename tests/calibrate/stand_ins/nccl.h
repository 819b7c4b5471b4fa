#pragma once

#include <cuda_runtime_api.h>

// As much of NCCL as the probe uses. probe_nccl_test.cpp defines it, and makes it fail.

enum ncclResult_t { ncclSuccess, ncclSystemError, ncclInvalidArgument, ncclRemoteError };
enum ncclDataType_t { ncclFloat };
enum ncclRedOp_t { ncclSum };
using ncclComm_t = const int*;

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int count, const int* ordinals);
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error);
const char* ncclGetErrorString(ncclResult_t result);
const char* ncclGetLastError(ncclComm_t communicator);
/// Stands for every operation.
ncclResult_t stand_in_enqueue(ncclComm_t communicator, cudaStream_t stream);

inline ncclResult_t ncclGetVersion(int* version) {
  *version = 22809;
  return ncclSuccess;
}
inline ncclResult_t ncclGroupStart() { return ncclSuccess; }
inline ncclResult_t ncclGroupEnd() { return ncclSuccess; }

template <class... Middle>
struct StandInOperation {
  ncclResult_t operator()(const void*, Middle..., ncclComm_t communicator, cudaStream_t stream) const {
    return stand_in_enqueue(communicator, stream);
  }
};
inline constexpr StandInOperation<void*, std::size_t, ncclDataType_t, ncclRedOp_t> ncclAllReduce, ncclReduceScatter;
inline constexpr StandInOperation<void*, std::size_t, ncclDataType_t> ncclAllGather;
inline constexpr StandInOperation<void*, std::size_t, ncclDataType_t, int> ncclBroadcast;
inline constexpr StandInOperation<void*, std::size_t, ncclDataType_t, ncclRedOp_t, int> ncclReduce;
inline constexpr StandInOperation<std::size_t, ncclDataType_t, int> ncclSend, ncclRecv;
