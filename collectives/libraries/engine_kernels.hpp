#pragma once

#include <array>
#include <optional>
#include <vector>

#include "collectives/choice/choice.hpp"

// The all-reduce kernels that serving engines bring, and which several of them share.
namespace fabricast {

/// A kernel, and the largest message that an engine gives it.
struct Kernel {
  const char* name = "";
  Method method;
  Bytes up_to;
};
using Kernels = std::vector<Kernel>;

/// For a limit that excludes `size` itself.
constexpr Bytes below(Bytes size) { return size - bytes(1); }

/// A limit in MiB for up to 2, 4 and 8 GPUs.
using ByGpus = std::array<double, 3>;
Bytes limit_for(const Group& group, const ByGpus& mebibytes);

/// 0 for Hopper, 1 for B200 and 2 for B300; empty for any other GPU.
std::optional<std::size_t> datacentre_generation(const Group& group);
bool engine_is_from(const Group& group, Version release);

/// vLLM's custom all-reduce below `limit`: on 2 GPUs with peer access, or on 4, 6 or 8 with a
/// direct link between every pair.
void add_custom_all_reduce(const Group& group, Bytes limit, Kernels& kernels);
/// FlashInfer's, fused with the residual and the norm, for messages up to `limit` on NVSwitch.
void add_flashinfer(const Group& group, Bytes limit, Kernels& kernels);

std::optional<Choice> first_that_takes(const Kernels& kernels, const Group& group, Bytes size);

}  // namespace fabricast
