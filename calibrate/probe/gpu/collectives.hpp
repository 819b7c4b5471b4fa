#pragma once

#include <functional>
#include <vector>

#include <nccl.h>

#include "../measure/device.hpp"
#include "resources.hpp"

namespace fabricast::probe {

int nccl_version();
/// No other variable is recorded, since any may hold a secret.
Environment nccl_variables();
/// What NCCL does in `first_use`, which must be the process's. An error gains NCCL's warnings.
NcclView watch_nccl(const std::function<void()>& first_use);

/// NCCL communicators over some GPUs of this process. They last as long as the process does.
class Clique {
 public:
  /// By CUDA ordinal, in rank order.
  explicit Clique(const std::vector<int>& ordinals);

  /// Each sample is the mean over the ranks, as nccl-tests reports it. After an error, the
  /// clique must last until the process ends.
  [[nodiscard]] Timings time(const Collective& test, int rounds) const;

 private:
  std::vector<TimedStream> streams_;
  std::vector<ncclComm_t> communicators_;
};

}  // namespace fabricast::probe
