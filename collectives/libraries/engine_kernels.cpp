#include "collectives/libraries/engine_kernels.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace fabricast {

Bytes limit_for(const Group& group, const ByGpus& mebibytes) {
  return mib(mebibytes[group.ranks() <= 2 ? 0 : group.ranks() <= 4 ? 1 : 2]);
}

std::optional<std::size_t> datacentre_generation(const Group& group) {
  constexpr std::array capabilities{90, 100, 103};
  const auto* found = std::ranges::find(capabilities, group.fabric().spec().gpu.compute_capability);
  return found == capabilities.end() ? std::nullopt
                                     : std::optional<std::size_t>(found - capabilities.begin());
}

bool engine_is_from(const Group& group, Version release) {
  return group.settings().engine_version.value_or(Version()) >= release;
}

void add_custom_all_reduce(const Group& group, Bytes limit, Kernels& kernels) {
  const int n = group.ranks();
  if (n > 8 || n % 2 != 0 ||
      !(n == 2 ? group.every_pair_has_peer_access() : group.every_pair_has_nvlink())) {
    return;
  }
  const Bytes one_shot = n == 2 ? limit : std::min(limit, kib(n == 4 ? 512 : 256));
  kernels.push_back({"its own all-reduce", {Algorithm::one_shot}, below(one_shot)});
  kernels.push_back({"its own all-reduce", {Algorithm::two_shot}, below(limit)});
}

void add_flashinfer(const Group& group, Bytes limit, Kernels& kernels) {
  // By generation, from vLLM's allreduce_rms_fusion.py.
  constexpr std::array<ByGpus, 3> one_shot{{{32, 2, 0.5}, {32, 4, 1}, {32, 4, 2}}};
  const int n = group.ranks();
  if ((n != 2 && n != 4 && n != 8) ||
      !obstacle_to(Algorithm::multimem, group, Operation::all_reduce).empty()) {
    return;
  }
  if (const auto generation = datacentre_generation(group)) {
    kernels.push_back({"FlashInfer's all-reduce",
                       {.algorithm = Algorithm::one_shot, .pushes = true},
                       std::min(limit, limit_for(group, one_shot[*generation]))});
    kernels.push_back({"FlashInfer's all-reduce", {Algorithm::two_shot}, limit});
  }
}

std::optional<Choice> first_that_takes(const Kernels& kernels, const Group& group, Bytes size) {
  const auto kernel = std::ranges::find_if(
      kernels, [&](const Kernel& each) { return size <= each.up_to && each.up_to > Bytes(); });
  if (kernel == kernels.end()) {
    return std::nullopt;
  }
  return Choice{{kernel->method},
                fmt::format("{} uses {} for this size on these GPUs.",
                            library_names(*group.settings().library), kernel->name)};
}

}  // namespace fabricast
