#include "collectives/libraries/library.hpp"

namespace fabricast {

CollectiveLibrary trtllm_library(CollectiveLibrary underneath) {
  underneath.own_all_reduce = [](const Group& group, Bytes size) -> std::optional<Algorithm> {
    const int n = group.ranks();
    if (n > 8 || n % 2 != 0 || size >= bytes(n == 2 ? 16e6 : 8e6) ||
        !group.every_pair_has_nvlink()) {
      return std::nullopt;
    }
    return n == 2 || size < kib(n == 4 ? 512 : 256) ? Algorithm::one_shot : Algorithm::two_shot;
  };
  return underneath;
}

}  // namespace fabricast
