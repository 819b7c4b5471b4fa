// The limits are those of SGLang 0.5.18 (custom_all_reduce_v2.py) and of AITER's
// custom_all_reduce.cuh. The releases that first had each kernel on by default are assumed.
#include "collectives/libraries/engine_kernels.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

constexpr Version aiter_from{0, 5, 6};
constexpr Version fusion_from{0, 5, 6};
constexpr Version second_kernel_from{0, 5, 10};

constexpr int most_fused_tokens = 2048;

struct Limits {
  ByGpus one_shot;
  /// Above this, eight GPUs reduce in the switch.
  Bytes two_shot_on_eight;
};
constexpr Limits hopper{{16, 0.375, 0.125}, below(kib(512))};
constexpr Limits blackwell{{16, 2.25, 0.5}, below(mib(8))};

Kernels amd_kernels(const Group& group) {
  Kernels kernels;
  const bool aiter = engine_is_from(group, aiter_from);
  add_custom_all_reduce(group, mib(aiter ? 64 : 16), kernels);
  if (aiter && !kernels.empty()) {
    kernels[0].name = kernels[1].name = "AITER's all-reduce";
    kernels[0].up_to = below(limit_for(group, {64, 160.0 / 1024, 80.0 / 1024}));
  }
  return kernels;
}

Kernels nvidia_kernels(const Group& group) {
  Kernels kernels;
  if (engine_is_from(group, fusion_from)) {
    add_flashinfer(group, group.settings().moe_token * most_fused_tokens, kernels);
  }
  const std::optional<std::size_t> generation = datacentre_generation(group);
  if (!generation || !engine_is_from(group, second_kernel_from) || group.ranks() > 8 ||
      !group.every_pair_has_nvlink()) {
    add_custom_all_reduce(group, mib(8), kernels);
    return kernels;
  }
  const Limits& limits = *generation == 0 ? hopper : blackwell;
  const bool multicast =
      group.ranks() == 8 && obstacle_to(Algorithm::multimem, group, Operation::all_reduce).empty();
  constexpr const char* name = "its own all-reduce";
  kernels.push_back({name, {Algorithm::one_shot}, limit_for(group, limits.one_shot)});
  kernels.push_back({name, {Algorithm::two_shot}, multicast ? limits.two_shot_on_eight : mib(16)});
  kernels.push_back({name, {Algorithm::multimem}, multicast ? mib(16) : Bytes()});
  return kernels;
}

}  // namespace

CollectiveLibrary sglang_library(CollectiveLibrary underneath) {
  underneath.own_all_reduce = [](const Group& group, const RingSet&, Bytes size) {
    return first_that_takes(group.has_amd_gpus() ? amd_kernels(group) : nvidia_kernels(group),
                            group, size);
  };
  return underneath;
}

}  // namespace fabricast
