#pragma once

#include <vector>

#include <nccl.h>

#include "../measure/device.hpp"
#include "resources.hpp"

namespace fabricast::probe {

int nccl_version();

/// NCCL communicators over some GPUs of this process. They last as long as the process does.
class Clique {
 public:
  /// By CUDA ordinal, in rank order.
  explicit Clique(const std::vector<int>& ordinals);

  /// Each sample is the mean over the ranks, as nccl-tests reports it.
  [[nodiscard]] Timings time(const Collective& test, int rounds) const;

 private:
  std::vector<TimedStream> streams_;
  std::vector<ncclComm_t> communicators_;
};

}  // namespace fabricast::probe
