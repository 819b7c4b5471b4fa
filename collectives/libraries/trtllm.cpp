// From TensorRT-LLM's allreduceOp.cpp, and its pull request 8531 for the tuner, whose first release
// and largest message are assumed.
#include "collectives/libraries/engine_kernels.hpp"
#include "collectives/libraries/library.hpp"

namespace fabricast {
namespace {

constexpr Version tuner_from{1, 2};
constexpr Bytes largest_tuned = mib(64);

std::optional<Choice> own_all_reduce(const Group& group, const RingSet& rings, Bytes size) {
  Kernels kernels;
  if (group.every_pair_has_nvlink()) {
    add_custom_all_reduce(group, bytes(group.ranks() == 2 ? 16e6 : 8e6), kernels);
  }
  if (kernels.empty() || !engine_is_from(group, tuner_from) || size > largest_tuned) {
    return first_that_takes(kernels, group, size);
  }
  Choice choice =
      group.library().choose(group, rings, Operation::all_reduce, size, Algorithm::automatic);
  choice.methods.insert(choice.methods.end(), {{Algorithm::one_shot}, {Algorithm::two_shot}});
  if (obstacle_to(Algorithm::multimem, group, Operation::all_reduce).empty()) {
    choice.methods.push_back({Algorithm::multimem});
  }
  choice.reason =
      "trtllm times NCCL, its symmetric kernels, one-shot and two-shot, and keeps the "
      "fastest. " +
      choice.reason;
  return choice;
}

}  // namespace

CollectiveLibrary trtllm_library(CollectiveLibrary underneath) {
  underneath.own_all_reduce = own_all_reduce;
  return underneath;
}

}  // namespace fabricast
