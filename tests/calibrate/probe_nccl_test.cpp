// The probe's collectives against an NCCL that fails as its manual says it can. Each runs in a
// worker, as in the probe, where an error that is missed shows as a hang.
#include <array>
#include <cstdlib>
#include <fstream>

#include <unistd.h>

#include "base/json.hpp"
#include "calibrate/logs/probe_output/report.hpp"
#include "calibrate/probe/gpu/collectives.hpp"
#include "calibrate/probe/host/worker.hpp"
#include "calibrate/probe/measure/report.hpp"
#include "tests/support/checks.hpp"

namespace {

enum class Failure { none, at_start, in_a_call, in_a_transport };
constexpr std::array ranks{0, 1, 2, 3};
constexpr int failing_rank = 2;

/// Set in the worker.
Failure planned = Failure::none;
thread_local const char* last_error = "";

void log_line(const std::string& line) {
  if (const char* file = std::getenv("NCCL_DEBUG_FILE")) {
    std::ofstream(file, std::ios::app) << "secret-host:1:1 [0] " << line << "\n";
  }
}

[[noreturn]] void hang() {
  for (;;) {
    pause();
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NCCL and CUDA fix the names.
ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int count, const int* /*ordinals*/) {
  // As from /etc/nccl.conf, which yields to the environment.
  setenv("NCCL_ALGO", "Tree", 0);
  setenv("NCCL_PROTO", "LL", 0);
  log_line("NCCL INFO TUNER/Plugin: Using tuner plugin example");
  log_line("NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct/direct");
  if (planned == Failure::at_start) {
    log_line("misc/shmutils.cc:72 NCCL WARN Error: failed to extend /dev/shm/nccl-a");
    last_error = "Error while creating shared memory segment";
    return ncclSystemError;
  }
  for (int rank = 0; rank < count; ++rank) {
    communicators[rank] = &ranks.at(rank);
  }
  return ncclSuccess;
}

ncclResult_t stand_in_enqueue(ncclComm_t communicator, cudaStream_t stream) {
  if (planned == Failure::in_a_call) {
    // The others wait inside NCCL for it to connect.
    if (*communicator != failing_rank) {
      hang();
    }
    last_error = "Cuda failure 'peer access is not supported'";
    return ncclSystemError;
  }
  stream->spinning = planned == Failure::in_a_transport;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error) {
  const bool failed = planned == Failure::in_a_transport && *communicator == failing_rank;
  *error = failed ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited" : "unhandled system error";
}
const char* ncclGetLastError(ncclComm_t /*communicator*/) { return last_error; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->spinning) {
    hang();
  }
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)

namespace fabricast::probe {

cudaError_t launch_fill(float* /*data*/, std::size_t /*count*/, Pattern /*pattern*/) {
  return cudaSuccess;
}
cudaError_t launch_compare(const float* /*data*/, std::size_t /*count*/, Pattern /*pattern*/,
                           int* /*differs*/) {
  return cudaSuccess;
}

namespace {

/// What the probe would write about NCCL. Throws WorkerFailed.
std::string watched_with(Failure planted, const Environment& environment = {}) {
  const StopSignals stop;
  const auto job = [planted](const Worker::Send& send) {
    planned = planted;
    const NcclView view = watch_nccl([] {
      static const Clique clique({ranks.begin(), ranks.end()});
      static_cast<void>(clique.time({Operation::all_reduce, ranks.size(), 1024, true}, 2));
    });
    send(to_json(view).text());
  };
  return Worker(environment, job, stop).receive(std::chrono::seconds(30));
}

std::string cause_of(Failure planted) {
  return testing::error_of<WorkerFailed>([&] { return watched_with(planted); });
}

TEST_CASE("a transport that fails under a spinning kernel is reported, and is no hang") {
  CHECK_CONTAINS(cause_of(Failure::in_a_transport), "rank 2: all_reduce: remote process exited");
}

TEST_CASE("one rank's error is reported while its peers still wait for it") {
  CHECK_CONTAINS(cause_of(Failure::in_a_call),
                 "rank 2: all_reduce: unhandled system error. Cuda failure 'peer access");
}

TEST_CASE("a failed start keeps NCCL's warnings, without the host's name") {
  const std::string cause = cause_of(Failure::at_start);
  CHECK_CONTAINS(cause, "ncclCommInitAll: unhandled system error. Error while creating shared");
  CHECK_CONTAINS(cause, "NCCL WARN Error: failed to extend /dev/shm");
  CHECK(cause.find("secret-host") == std::string::npos);
}

TEST_CASE("the settings of NCCL's own files, and a tuner that it loads unasked, are recorded") {
  const Value nccl = parse_json(watched_with(Failure::none, {{"NCCL_PROTO", "Simple"}}), "probe");
  CHECK(nccl.at("transports").items().at(0).as_text() == "SHM");
  const auto variables =
      probed_variables(Value::table({{"machine", Value::table()}, {"nccl", nccl}}));
  CHECK(variables.at("NCCL_ALGO") == "Tree");
  CHECK(variables.at("NCCL_PROTO") == "Simple");
  CHECK(variables.contains("NCCL_TUNER_PLUGIN"));
  CHECK_FALSE(variables.contains("NCCL_DEBUG_FILE"));
}

}  // namespace
}  // namespace fabricast::probe
