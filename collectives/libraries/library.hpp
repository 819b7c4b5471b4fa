#pragma once

#include <optional>

#include "collectives/choice/choice.hpp"

namespace fabricast {

/// What a collective library decides. The schedules, and the replay that times them, are shared.
struct CollectiveLibrary {
  /// The farthest path that takes P2P in a host of so many GPUs, unless `p2p_level` sets it.
  PathClass (*p2p_limit)(const Group&, std::size_t gpus) = nullptr;
  /// Whether two ranks of one server talk through their NICs; null for never.
  bool (*prefers_nics)(const Group&, int rank, int other) = nullptr;
  /// Called once for each group of several ranks.
  RingSet (*plan)(const Group&) = nullptr;
  /// `wanted` is `automatic`, or an algorithm that can run the operation on this hardware.
  Choice (*choose)(const Group&, const RingSet&, Operation, Bytes, Algorithm wanted) = nullptr;
  /// An engine's own kernel, which comes before `choose`; empty where the engine has none.
  std::optional<Choice> (*own_all_reduce)(const Group&, const RingSet&, Bytes) = nullptr;
  /// Whether nothing but the links costs time.
  bool wires_only = false;
};

CollectiveLibrary nccl_library();
CollectiveLibrary rccl_library();
CollectiveLibrary ideal_library();
CollectiveLibrary vllm_library(CollectiveLibrary underneath);
CollectiveLibrary sglang_library(CollectiveLibrary underneath);
CollectiveLibrary trtllm_library(CollectiveLibrary underneath);

}  // namespace fabricast
