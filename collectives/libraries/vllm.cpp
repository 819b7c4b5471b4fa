// The limits are those of vLLM 0.23 (all_reduce_utils.py and allreduce_rms_fusion.py). The releases
// that first had symmetric memory and the fusion on by default are assumed.
#include "collectives/libraries/engine_kernels.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

constexpr Version symmetric_memory_from{0, 11};
constexpr Version fusion_from{0, 16};
constexpr Version unfused_flashinfer_from{0, 29};

struct Limits {
  ByGpus flashinfer;
  ByGpus custom;
  ByGpus symmetric_memory;
  /// Fewer GPUs reduce in two shots, and not in the switch.
  int multimem_gpus;
};

/// With NVSwitch, for Hopper, B200 and B300.
constexpr std::array<Limits, 3> by_generation{{{{64, 2, 0.5}, {8, 8, 0.25}, {64, 32, 64}, 4},
                                               {{64, 32, 1}, {2, 2, 1}, {8, 32, 128}, 6},
                                               {{64, 64, 2}, {4, 4, 4}, {4, 32, 64}, 6}}};

Kernels kernels_for(const Group& group) {
  Kernels kernels;
  const std::optional<std::size_t> generation = datacentre_generation(group);
  if (!generation || !engine_is_from(group, symmetric_memory_from) || group.ranks() > 8 ||
      group.ranks() % 2 != 0 ||
      !obstacle_to(Algorithm::multimem, group, Operation::all_reduce).empty()) {
    add_custom_all_reduce(group, mib(8), kernels);
    return kernels;
  }
  const Limits& limits = by_generation[*generation];
  if (engine_is_from(group, group.settings().in_pipeline ? unfused_flashinfer_from : fusion_from)) {
    add_flashinfer(group, limit_for(group, limits.flashinfer), kernels);
  }
  add_custom_all_reduce(group, limit_for(group, limits.custom), kernels);
  kernels.push_back(
      {"PyTorch's symmetric memory",
       {group.ranks() >= limits.multimem_gpus ? Algorithm::multimem : Algorithm::two_shot},
       limit_for(group, limits.symmetric_memory)});
  return kernels;
}

std::optional<Choice> own_all_reduce(const Group& group, const RingSet& /*rings*/, Bytes size) {
  const int n = group.ranks();
  if (group.settings().pcie_all_reduce && group.launch() == Launch::graph && size < mib(8) &&
      (n == 2 || n == 4 || n == 8) && group.every_pair_has_peer_access() &&
      !group.every_pair_has_nvlink()) {
    return Choice{{{.algorithm = Algorithm::one_shot, .pushes = true}, {Algorithm::two_shot}},
                  "vllm uses FlashInfer's PCIe all-reduce, taken for the faster of two kernels."};
  }
  return first_that_takes(kernels_for(group), group, size);
}

}  // namespace

CollectiveLibrary vllm_library(CollectiveLibrary underneath) {
  underneath.own_all_reduce = own_all_reduce;
  return underneath;
}

}  // namespace fabricast
